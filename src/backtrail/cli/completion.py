import click
from click.shell_completion import get_completion_class

from backtrail.cli.terminal import say


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands, runs and steps in a shell.

    \b
      bash:  eval "$(backtrail completion bash)"
      zsh:   eval "$(backtrail completion zsh)"
      fish:  backtrail completion fish | source
    """
    completer = get_completion_class(shell)
    assert completer
    say(completer(context.find_root().command, {}, "backtrail", "_BACKTRAIL_COMPLETE").source())
