"""Groups a command's options under headings in `--help`."""

from collections.abc import Mapping

import click

_JUDGE_CALLS = "--max-cost --workers --temperature --max-tokens --timeout"
_SCORES = "--scale --pass-at --pass-below --pass-values"
_AUDIT = {
    "The judge": "--judge --rubric --prompt-file --repeats --offline --plant",
    "What its scores mean": f"{_SCORES} --criterion --level",
    "Which answers": "--dataset --since --sample --answers --baseline-dir --live",
    "Labels": "--labels --label-name --to-label --target-width --epsilon",
    "Calls to a model": _JUDGE_CALLS,
}
_RUN = {
    "What to run": "--scenario --tags --generate --dataset --sample --mock --rescore --resume "
    "--workers",
    "Repeats and gates": "--runs --repeats --quorum --fail-on-flaky --flaky-sources --strict",
    "Models": "--judge --sample-ensemble --user-model --send-agent-context --no-scores --max-cost",
    "Goldens, recordings and failures": "--baseline-dir --record --record-dir --replay --world "
    "--stage --staged-dir",
}
# command -> heading -> flags. A command shows the flags that it has.
GROUPS: Mapping[str, Mapping[str, str]] = {
    "import": {
        "Reading files": "--column --dataset --encoding --strict --dry-run",
        "What the scores mean": _SCORES,
        "Without a file": "--from --project --since --refetch --environment --listen",
        "Personal data": "--redact --redact-pattern",
        "Large imports": "--workers --scheduler --staging",
        "Making goldens": "--golden --where --limit --distinct --version --baseline-dir "
        "--force-save --no-redact",
    },
    "mine-checks": {
        "With a spec": "--traces --check --llm --baseline-dir",
        "Large stores": "--workers --scheduler",
    },
    "promote": {
        "What the gate checks": "--fact --expected-in-answer --not-in-answer --forbidden-tool "
        "--rubric"
    },
    **dict.fromkeys(("judge-audit", "judge-align", "trend"), _AUDIT),
    **dict.fromkeys(("test", "simulate", "evaluate", "simulate-evaluate", "rehearse"), _RUN),
}
_SHARED = {"Files and output": "--config --store --format --open --output --verbose --yes --help"}


class GroupedCommand(click.Command):
    """A command with many options. Those in no group come first, under "Options"."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups = {**GROUPS.get(self.name or "", {}), **_SHARED}
        headings = {flag: title for title, flags in groups.items() for flag in flags.split()}
        rows: dict[str, list[tuple[str, str]]] = {title: [] for title in ("Options", *groups)}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (row := option.get_help_record(ctx)):
                rows[headings.get(max(option.opts, key=len), "Options")].append(row)
        for title, listed in rows.items():
            if listed:
                with formatter.section(title):
                    formatter.write_dl(listed)
