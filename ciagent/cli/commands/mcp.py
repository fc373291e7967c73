from pathlib import Path

import click

from ciagent.core.errors import CiagentError
from ciagent.core.install import install_hint


@click.command("mcp")
@click.option(
    "--project",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    help="The folder to work in. No path may lead out of it.  [default: this one]",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=600,
    show_default=True,
    metavar="SECONDS",
    help="The deadline of each call.",
)
@click.pass_context
def command(ctx: click.Context, project: Path, timeout: float) -> None:
    """Serve ciagent's commands to a coding agent, by MCP on standard input and output.

    No agent and no model is called unless a call says so, with allow_live or max_cost.
    """
    try:
        from ciagent.cli.mcp.server import make_server, serve
    except ImportError as error:
        if (error.name or "").partition(".")[0] not in ("mcp", "anyio"):
            raise
        hint = install_hint("mcp>=2.4")
        raise CiagentError("`ciagent mcp` needs the MCP SDK", hint=hint) from None
    serve(make_server(ctx.find_root().command, project, timeout))
