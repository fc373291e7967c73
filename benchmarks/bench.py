"""Measure each speed target beside its baseline, and print the table for the performance page.

    python benchmarks/bench.py [ROW ...] [--scale 0.1] [--repeats 3]

To add a row, put a function in `benchmarks/AREA/rows.py` and name it in that module's `ROWS`:

    from benchmarks.harness import CIAGENT, Bench, compare

    def help_(bench: Bench):
        ours, theirs = bench.alternate(
            lambda: bench.run([*CIAGENT, "--help"]), lambda: bench.run(["other", "--help"])
        )
        yield compare("`ciagent --help`", ours, "other", theirs, must=0.35, aim=0.2)

    ROWS = {"help": help_}

A row yields one `Figure` or several, sizes its input with `bench.scaled`, and raises `Unmeasured`
if a result is wrong or a baseline is missing. Exits 1 if a "must" was missed, and otherwise 2 if a
row was not measured.
"""

import argparse
import compileall
import os
import platform
import sys
import tempfile
import time
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from benchmarks.harness import ROOT, Bench, Figure, Unmeasured

HEADER = """\
| Work | Measured | Baseline | Result | Must | Aim | Reached |
|---|---|---|---|---|---|---|"""


def main() -> int:
    # The import's rows come first, as in the docs.
    names = sorted(path.parent.name for path in ROOT.glob("benchmarks/*/rows.py"))
    names.sort(key=lambda name: name != "ingest")
    areas = [import_module(f"benchmarks.{name}.rows").ROWS for name in names]
    options = _options([name for rows in areas for name in rows])
    for package in ("ciagent", "importers"):
        compileall.compile_dir(ROOT / package, quiet=1)

    figures: list[Figure] = []
    unmeasured = False
    print(f"{_machine()}; scale {options.scale:g}, median of {options.repeats}.\n\n{HEADER}")
    for rows in areas:
        with tempfile.TemporaryDirectory(prefix="ciagent-bench-") as folder:
            bench = Bench(Path(folder), options.scale, options.repeats)
            for name in (name for name in rows if name in (options.rows or rows)):
                started = time.perf_counter()
                try:
                    for figure in rows[name](bench):
                        figures.append(figure)
                        print(_line(figure), flush=True)
                except Unmeasured as why:
                    unmeasured = True
                    print(f"{name} was not measured: {why}", file=sys.stderr)
                print(f"({name} took {time.perf_counter() - started:.0f} s)", file=sys.stderr)
    return 1 if any(figure.reached == "neither" for figure in figures) else 2 * unmeasured


def _options(known: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(known)} (default: all)")
    parser.add_argument("--scale", type=float, default=1.0, help="shrink the inputs, for a trial")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each side (default: 3)")
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in known]:
        parser.error(f"there is no row {unknown[0]!r}; there are {', '.join(known)}")
    if options.scale <= 0 or options.repeats < 1:
        parser.error("--scale and --repeats must be positive")
    return options


def _machine() -> str:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return (
        f"{cores} cores ({platform.machine()}), {platform.system()}, "
        f"Python {platform.python_version()}, DuckDB {version('duckdb')}"
    )


def _line(figure: Figure) -> str:
    result = f"**{figure.value:.2f}{figure.unit}**"
    targets = (f"{target:g}{figure.unit}" for target in (figure.must, figure.aim))
    cells = [figure.work, figure.measured, figure.baseline, result, *targets, figure.reached]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    sys.exit(main())
