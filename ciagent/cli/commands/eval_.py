import click

from ciagent.cli.commands.test import command as test

_KEPT = {
    *("tags", "judges", "sample_ensemble", "workers", "verbose", "spec_path", "store_path"),
    *("output", "output_path", "open_page", "yes"),
}


def _evaluate(**given: object) -> None:
    click.get_current_context().invoke(test, baselines=False, stage=False, **given)


command = click.Command(
    "eval",
    callback=_evaluate,
    params=[param for param in test.params if param.name in _KEPT],
    help="Run each query once, as `test` does, with no goldens to compare with and no staging.",
)
