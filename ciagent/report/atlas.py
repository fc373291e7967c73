"""The failure atlas on the console."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from ciagent.core.outcome import PASSING, Status
from ciagent.report.terminal import count, excerpt
from ciagent.workflows.setup.atlas.catalog import OWASP, AtlasEntry
from ciagent.workflows.setup.atlas.run_cases import AtlasResult


def render_entries(entries: Sequence[AtlasEntry], console: Console) -> None:
    for entry in entries:
        console.print(entry.name, style="bold")
        console.print(f"  {entry.failure}")
        console.print(f"  {'; '.join(f'{key} {OWASP[key]}' for key in entry.owasp)}", style="dim")
    console.print("\nNext: ciagent atlas run [NAME], or ciagent atlas copy NAME")


def render_results(cases: Sequence[AtlasResult], console: Console) -> None:
    for case in cases:
        console.print(Text.assemble((case.name, "bold"), "  ", (", ".join(case.owasp), "dim")))
        console.print(f"  {case.failure}")
        for agent, trial in case.agents.items():
            passed = trial.status in PASSING
            word = "passes" if passed else "fails " if trial.status is Status.FAIL else "error "
            said = excerpt(trial.answer or "", 80)
            console.print(
                Text.assemble(f"  {agent} ", (word, "green" if passed else "red"), f"  {said}")
            )
            for reason in trial.reasons[:1]:
                console.print(f"{'':17}{excerpt(reason, 80)}", style="dim")
        console.print(f"  Fix: {case.mend}\n")
    described = sum(case.as_described for case in cases)
    console.print(f"{described} of {count(len(cases), 'case')} went as described.", style="bold")
