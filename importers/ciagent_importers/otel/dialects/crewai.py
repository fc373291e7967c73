"""CrewAI, whose question is its list of tasks."""

from ciagent.importer import Span
from ciagent.ingest.plugin.fields import listed, mapping, text
from ciagent_importers.otel.dialects.dialect import Attributes, Dialect


def _tasks(span: Span, attributes: Attributes) -> None:
    tasks = (
        text(mapping(task).get("description")) for task in listed(attributes.get("crew_tasks"))
    )
    span.question = "\n\n".join(filter(None, tasks)) or None


DIALECT = Dialect(prefixes=("crew_tasks",), before=_tasks)
