"""Fuzzes the import from bytes to rows with atheris: python fuzz.py SEED_FOLDER -max_total_time=300

Whatever the bytes, nothing may be raised: faults are results.
"""

import json
import random
import sys

import atheris

with atheris.instrument_imports(include=["ciagent", "ciagent_importers"]):
    from ciagent.ingest.bundles import bundle
    from ciagent.ingest.containers import Unpacker
    from ciagent.ingest.options import ImportOptions
    from ciagent.ingest.plugin.registry import importers
    from ciagent.ingest.plugin.roles import ROLES
    from ciagent.ingest.streams import Stream
    from ciagent.ingest.translate import Translator

    importers()


def one_input(data: bytes) -> None:
    found = Unpacker(ROLES).records("input", Stream(iter([data])))
    translator = Translator(0, ImportOptions(redact=len(data) % 4 == 0))
    for pieces in bundle(found, lambda fault: None):
        for piece in pieces:
            translator.piece(piece)
    translator.rows.tables([])


ODD_VALUES = (
    None,
    "",
    "{",
    0,
    -1,
    10**30,
    1.5,
    True,
    [],
    [None],
    [[1]],
    {},
    {"type": []},
    "\ud83d",
)


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Changed bytes are seldom JSON still, so JSON mostly gets a value of the wrong type."""
    rng = random.Random(seed)
    try:
        holder = [json.loads(data)]
    except (ValueError, RecursionError):
        return atheris.Mutate(data, max_size)
    node, key = holder, 0
    while isinstance(node[key], dict | list) and node[key] and rng.random() < 0.9:
        node = node[key]
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    node[key] = rng.choice(ODD_VALUES)
    return json.dumps(holder[0]).encode()[:max_size]


if __name__ == "__main__":
    atheris.Setup(sys.argv, one_input, custom_mutator=mutate)
    atheris.Fuzz()
