import click
from click.shell_completion import get_completion_class


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands and flags in SHELL.

    \b
    In ~/.bashrc:  eval "$(ciagent completion bash)"
    In ~/.zshrc:   eval "$(ciagent completion zsh)"
    For fish:      ciagent completion fish > ~/.config/fish/completions/ciagent.fish
    """
    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(ctx.find_root().command, {}, "ciagent", "_CIAGENT_COMPLETE").source())
