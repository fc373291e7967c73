"""What the rows of `bench.py` measure with."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CIAGENT = [Path(sys.executable).with_name("ciagent")]
_SAMPLE_EVERY_S = 0.1


class Unmeasured(Exception):
    """The row cannot be measured here, or what it measured gave a wrong result."""


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float = 0.0
    stdout: str = ""
    peak_bytes: int | None = None
    """The resident memory of the process and its descendants, added up."""


@dataclass(frozen=True)
class Figure:
    """One line of the table. `value` is held against `must` and `aim`."""

    work: str
    measured: str
    baseline: str
    value: float
    must: float
    aim: float
    unit: str = "×"

    @property
    def reached(self) -> str:
        better = -1 if self.aim <= self.must else 1
        met = [name for name in ("aim", "must") if better * (self.value - getattr(self, name)) >= 0]
        return met[0] if met else "neither"


@dataclass(frozen=True)
class Bench:
    folder: Path
    """For working files. The rows of one module share it, so an input can be made once."""
    scale: float
    repeats: int

    def scaled(self, size: int) -> int:
        return max(1, round(size * self.scale))

    def run(
        self,
        command: Sequence[object],
        *,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        codes: Collection[int] = (0,),
        watch_memory: bool = False,
    ) -> Run:
        """Time a whole process. `env` is added to the environment."""
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("CIAGENT_")}
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            cpu_before, started = _children_cpu(), time.perf_counter()
            with subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                cwd=cwd or self.folder,
                env=inherited | dict(env or {}),
            ) as process:
                peak = _peak_memory(process) if watch_memory else None
            seconds = time.perf_counter() - started
            out.seek(0)
            err.seek(0)
            if process.returncode not in codes:
                said = (err.read() or out.read())[-2000:]
                raise Unmeasured(f"{process.args} exited with {process.returncode}: {said}")
            return Run(seconds, _children_cpu() - cpu_before, out.read(), peak)

    def alternate(self, *contenders: Callable[[], Run]) -> list[Run]:
        """Each one's median run. They take turns, so that a slow minute is slow for all."""
        rounds = [[contender() for contender in contenders] for _ in range(self.repeats)]
        by_contender = zip(*rounds, strict=True)
        return [sorted(runs, key=lambda run: run.seconds)[len(runs) // 2] for runs in by_contender]


def compare(work: str, ours: Run, baseline: str, theirs: Run, *, must: float, aim: float) -> Figure:
    """Our time as a multiple of the baseline's."""
    return Figure(
        work,
        f"{ours.seconds:.2f} s",
        f"{baseline}: {theirs.seconds:.2f} s",
        ours.seconds / theirs.seconds,
        must,
        aim,
    )


def _children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _peak_memory(process: subprocess.Popen[bytes]) -> int:
    import psutil

    root, peak = psutil.Process(process.pid), 0
    while process.poll() is None:
        with suppress(psutil.Error):  # one of them ended between the two looks
            family = [root, *root.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        with suppress(subprocess.TimeoutExpired):
            process.wait(_SAMPLE_EVERY_S)
    return peak
