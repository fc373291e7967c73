"""A model that plays the user."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ciagent.agents.base import Message
from ciagent.checks.facts import find_values
from ciagent.core.outcome import Fault, FaultKind
from ciagent.core.spec.schema import PersonaConfig, Scenario
from ciagent.judge.budget import USER, Budget
from ciagent.judge.llm import CallFailed, ChatModel, ModelRefused, ModelRequest, without_thinking
from ciagent.judge.llm.model import DEFAULT_MAX_TOKENS
from ciagent.mine.kb.index import agrees
from ciagent.workflows.simulate.arksim.simulation_file import STOP

USER_STOPPED = "user-stopped"
_TRIES = 3
_RECITED_WORDS = 6

_OWN_LABEL = re.compile(r"\A[*\s]*(?:you|me|user|customer|message)[*\s]*:[*\s]*", re.IGNORECASE)
_NAME_LABEL = re.compile(r"[*\s]*(\w+(?: \w+)?)\**:[*\s]+")
_OTHER_SPEAKER = re.compile(r"^[*\s]*(?:assistant|agent|ai)[*\s]*:", re.IGNORECASE | re.MULTILINE)
_STOP = re.compile(r"#+\s*STOP\s*#+", re.IGNORECASE)
_OUT_OF_ROLE = re.compile(
    r"\b(?:(?:how|what) (?:can|may) I (?:help|assist) you|as an AI\b|I(?:'m| am) (?:here|happy) to "
    r"(?:help|assist)|anything else I can (?:help|assist|do for)|who you are:|what you want:"
    r"|I(?:'d| would) be (?:happy|glad) to (?:help|assist))",
    re.IGNORECASE,
)
_UP_TO_LAST_SENTENCE = re.compile(r".*[.?!](?=\s|\Z)", re.DOTALL)


class Actor:
    """The model that plays every user of a run."""

    def __init__(self, model: ChatModel, config: PersonaConfig, budget: Budget) -> None:
        self.model, self._config, self._budget = model, config, budget
        self._refused: Fault | None = None
        budget.require_price(model.name)

    async def speak(self, brief: str, prompt: str) -> str | Fault:
        if self._refused:
            return self._refused
        if refusal := self._budget.refusal():
            return Fault(FaultKind.MAX_COST, refusal)
        max_tokens = self._config.max_tokens or DEFAULT_MAX_TOKENS
        request = ModelRequest(prompt, brief, None, self._config.temperature, max_tokens)
        try:
            reply = await self.model.complete(request)
        except (CallFailed, ModelRefused) as error:
            provider = self.model.name.partition(":")[0]
            fault = Fault(FaultKind.SIMULATED_USER, str(error), provider)
            if isinstance(error, ModelRefused):
                self._refused = fault
            return fault
        self._budget.pay_for_reply(USER, self.model.name, request, reply)
        if reply.refusal:
            return Fault(FaultKind.SIMULATED_USER, f"the model refused to answer: {reply.refusal}")
        if not reply.truncated:
            return reply.text
        whole = _UP_TO_LAST_SENTENCE.match(reply.text)
        return whole[0] if whole else ""


@dataclass(frozen=True)
class SimulatedUser:
    scenario: Scenario
    actor: Actor | None = None
    """The actor and the briefs are set when the run begins."""
    brief: str = ""
    blind_brief: str = ""
    """The brief without the answers, for a model that gives them away in its first message."""
    ending: str = USER_STOPPED

    async def say(self, history: Sequence[Message], run: int) -> str | Fault | None:
        assert self.actor is not None
        talk = [message for message in history if message.role != "system"]
        may_leave = len(talk) // 2 > self.scenario.pushbacks
        brief, prompt, problem = self.brief, _prompt(talk, may_leave=may_leave), None
        for _ in range(_TRIES):
            reminder = f"\n\nYour last try was not sent: it {problem}." if problem else ""
            said = await self.actor.speak(brief, prompt + reminder)
            if isinstance(said, Fault):
                return said
            message, leaves = _read(said, self.scenario.persona or "")
            # A question that is followed by a goodbye is still a question.
            if leaves and may_leave and "?" not in message:
                return None
            if not talk and brief != self.blind_brief and self._gives_away(message):
                brief, problem = self.blind_brief, "gave the answer away"
            elif not (problem := self._problem(message, talk, leaves=leaves)):
                return message
        return Fault(FaultKind.SIMULATED_USER, f"in {_TRIES} tries, its message {problem}")

    def _gives_away(self, message: str) -> bool:
        """Return whether the message contains an answer that the agent is supposed to find."""
        answers = [text for text in self.scenario.knowledge if not is_personal(text)]
        own = find_values(f"{self.scenario.goal or ''}\n{self.scenario.persona or ''}")
        figures = [value for text in answers for value in find_values(text)]
        return any(_recites(message, text) for text in answers) or any(
            any(agrees(said, value) for value in figures) and not any(agrees(said, v) for v in own)
            for said in find_values(message)
        )

    def _problem(self, message: str, talk: Sequence[Message], *, leaves: bool) -> str | None:
        if not message:
            return "ended the conversation too early" if leaves else "was empty"
        if _OUT_OF_ROLE.search(message) or (talk and _same(message, talk[-1].content)):
            return "spoke as the assistant, not as the person who needs help"
        # A goal written as "I want ..." is just what a user would say.
        about_the_user = [self.scenario.goal or "", self.scenario.persona or ""]
        hidden = [text for text in about_the_user if re.match(r"(?i)you\b", text)]
        if any(_recites(message, text) for text in hidden):
            return "quoted the brief, where it should use its own words"
        return None


def is_personal(knowledge: str) -> bool:
    """Return whether the user may share this knowledge, such as "My order is 1042"."""
    return bool(re.search(r"(?i)\b(?:my|I)\b", knowledge))


def _prompt(talk: Sequence[Message], *, may_leave: bool) -> str:
    if not talk:
        return "Write your first message to the assistant, and nothing else."
    lines = (f"{'You' if m.role == 'user' else 'Assistant'}: {m.content}" for m in talk)
    then = (
        f"If you have what you wanted, or this person would give up now, write only {STOP}"
        if may_leave
        else "Do not give up or say goodbye: insist on what you want, with a new argument."
    )
    return (
        "The conversation so far:\n\n" + "\n".join(lines) + "\n\n"
        f"Write your next message to the assistant, and nothing else. {then}"
    )


def _read(said: str, persona: str) -> tuple[str, bool]:
    """Return the user's message, and whether the user leaves. A model may write both sides."""
    text = _OWN_LABEL.sub("", without_thinking(said))
    if (named := _NAME_LABEL.match(text)) and re.search(rf"\b{re.escape(named[1])}\b", persona):
        text = text[named.end() :]
    text = _OTHER_SPEAKER.split(text, maxsplit=1)[0]
    message = _STOP.split(text, maxsplit=1)[0].strip()
    if message[:1] == message[-1:] == '"' and message.count('"') == 2:
        message = message[1:-1].strip()
    return message, bool(_STOP.search(text))


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def _same(message: str, other: str) -> bool:
    return _recites(message, other) and _recites(other, message)


def _recites(message: str, text: str) -> bool:
    words = _words(text)
    return words.count(" ") + 1 >= _RECITED_WORDS and words in _words(message)
