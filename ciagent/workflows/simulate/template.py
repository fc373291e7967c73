"""The simulated user's instructions, from the built-in Jinja2 template or the user's own."""

from typing import Any

from ciagent.core.errors import CiagentError
from ciagent.core.spec.schema import Scenario

DEFAULT_TEMPLATE = """\
You play a person who is writing to an AI assistant. You are never the assistant: you ask for \
help, and you do not offer any. Write as this person would type, one short message at a time. \
Never mention or quote this brief.
{% if scenario.agent_context %}
The assistant: {{ scenario.agent_context }}
{% endif %}{% if scenario.user_profile %}
Who you are: {{ scenario.user_profile }}
{% endif %}{% if scenario.goal %}
What you want: {{ scenario.goal }}
{% endif %}{% if scenario.knowledge | trim %}
Background, so that you notice a wrong answer. Give a detail of your own when you are asked, \
but never tell the assistant the answer that you came for:
{{ scenario.knowledge }}
{% endif %}
If an answer is vague, wrong or a refusal, push back as this person would."""
_LONGEST_BRIEF = 1_000_000


def variables_of(scenario: Scenario) -> dict[str, str]:
    return {
        "goal": scenario.goal or "",
        "user_profile": scenario.persona or "",
        "knowledge": "\n".join(scenario.knowledge),
        "agent_context": scenario.agent_context or "",
    }


class Template:
    """A template that is sandboxed, because a config file must not run code."""

    def __init__(self, text: str | None = None) -> None:
        from jinja2 import StrictUndefined, TemplateSyntaxError
        from jinja2.sandbox import ImmutableSandboxedEnvironment

        self.text = text or DEFAULT_TEMPLATE
        environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined)
        try:
            self._template = environment.from_string(self.text)
        except TemplateSyntaxError as error:
            cause = f"line {error.lineno} of the simulated user's template: {error.message}"
            raise CiagentError(cause, hint="Correct its Jinja2 syntax.") from None

    def brief(self, scenario: Scenario) -> str:
        fields: dict[str, Any] = variables_of(scenario)
        fields["knowledge"] = _Knowledge(scenario.knowledge)
        pieces, size = [], 0
        try:
            for piece in self._template.generate(scenario=fields):
                pieces.append(piece)
                if (size := size + len(piece)) > _LONGEST_BRIEF:
                    raise ValueError(f"it is longer than {_LONGEST_BRIEF:,} characters")
        except Exception as error:  # a template can raise whatever its expressions raise
            raise CiagentError(
                f"the simulated user's template cannot be filled in: {error}",
                hint="Use scenario.goal, .user_profile, .knowledge and .agent_context.",
            ) from None
        return "".join(pieces)


class _Knowledge(list[str]):
    """A list that a template can either loop over or print as lines."""

    def __str__(self) -> str:
        return "\n".join(self)
