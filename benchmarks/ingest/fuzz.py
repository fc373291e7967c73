"""Fuzzes the import from bytes to rows with atheris: python fuzz.py SEED_FOLDER -max_total_time=300

Whatever the bytes, nothing may be raised: faults are results.
"""

import sys

import atheris

with atheris.instrument_imports(include=["ciagent", "ciagent_importers"]):
    from ciagent.importer.roles import ROLES
    from ciagent.ingest.containers import Unpacker
    from ciagent.ingest.options import ImportOptions
    from ciagent.ingest.pieces import bundle
    from ciagent.ingest.plugins import importers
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


if __name__ == "__main__":
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()
