"""CrewAI, whose question is its first task."""

from ciagent.importer import Span
from ciagent.importer.fields import listed, mapping, text
from ciagent_importers.otel.dialects.dialect import Attributes, Dialect


def _first_task(span: Span, attributes: Attributes) -> None:
    if tasks := listed(attributes.get("crew_tasks")):
        span.question = text(mapping(tasks[0]).get("description"))


DIALECT = Dialect(marks=("crew_tasks",), before=_first_task)
