"""Writes the published JSON Schemas from the models: `make generated`."""

import json
import sys
from pathlib import Path
from typing import Any

import msgspec

from ciagent.agents.world.file import World
from ciagent.audit.align.result import Alignment
from ciagent.audit.result import AuditReport
from ciagent.audit.trend.result import Trend
from ciagent.core.spec.schema import Spec
from ciagent.core.upstream.conversations import Envelope
from ciagent.report.run.document import RunDocument, StabilityDocument
from ciagent.report.simulation.document import SimulationDocument
from ciagent.workflows.rehearse.profile import Profile
from ciagent.workflows.rehearse.result import RehearsalReport
from ciagent.workflows.rehearse.scenario import RehearsalScenario
from ciagent.workflows.simulate.arksim.config import Config as ArkSimConfig

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def schemas() -> dict[str, dict[str, Any]]:
    return {
        "arksim-config.schema.json": _DIALECT | ArkSimConfig.model_json_schema(),
        "judge-align.schema.json": _DIALECT | msgspec.json.schema(Alignment),
        "trend.schema.json": _DIALECT | msgspec.json.schema(Trend),
        "judge-audit.schema.json": _DIALECT | msgspec.json.schema(AuditReport),
        "rehearsal-profile.schema.json": _DIALECT | Profile.model_json_schema(),
        "rehearsal-scenario.schema.json": _DIALECT | RehearsalScenario.model_json_schema(),
        "rehearse.schema.json": _DIALECT | msgspec.json.schema(RehearsalReport),
        "simulate.schema.json": _DIALECT | msgspec.json.schema(SimulationDocument),
        "stability.schema.json": _DIALECT | msgspec.json.schema(StabilityDocument),
        "test.schema.json": _DIALECT | msgspec.json.schema(RunDocument),
        "spec.schema.json": _DIALECT | Spec.model_json_schema(),
        "conversation.schema.json": _DIALECT | Envelope.model_json_schema(),
        "world.schema.json": _DIALECT | World.model_json_schema(),
    }


if __name__ == "__main__":
    for name, schema in schemas().items():
        Path(sys.argv[1], name).write_text(json.dumps(schema, indent=2) + "\n", encoding="utf-8")
