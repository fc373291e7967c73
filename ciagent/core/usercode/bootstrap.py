"""The script that the user's Python runs: `python bootstrap.py SOCKET`.

It makes the `ciagent` package importable, but none of the packages installed beside it, because
those would replace the agent's own versions.
"""

import sys

if __name__ == "__main__" and not getattr(sys.flags, "safe_path", False):
    del sys.path[0]  # this folder, whose modules would hide the user's modules of the same name

from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path


def _import_ciagent() -> None:
    spec = spec_from_file_location("ciagent", Path(__file__).parents[2] / "__init__.py")
    assert spec and spec.loader
    sys.modules["ciagent"] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules["ciagent"])


# A process that the agent starts with `multiprocessing` runs this file as __mp_main__.
if __name__ in ("__main__", "__mp_main__"):
    _import_ciagent()
if __name__ == "__main__":
    from ciagent.core.usercode.host import serve

    serve(int(sys.argv.pop()))
