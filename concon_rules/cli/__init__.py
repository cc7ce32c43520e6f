"""The command line: the only code that prints. It calls the public API alone, which loads on first use."""

import gc
from typing import Annotated

import typer

from concon_rules import __version__
from concon_rules.cli import audit, learn, study, use
from concon_rules.cli.console import guarded

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

for command in (
    learn.fit,
    learn.update,
    learn.revise,
    use.evaluate,
    use.predict,
    use.perceive,
    use.explain,
    audit.audit,
    study.report,
    study.generate,
    study.compare,
    study.consistency,
):
    app.command()(guarded(command))


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"concon-rules {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Find the true rule in a stream of confounded CLEVR tasks.

    \b
    Example:
      concon-rules fit --scenario strict
    """


def main() -> None:
    gc.set_threshold(100_000)  # otherwise the collector spends long on a large table's rows, of which none is garbage
    app(prog_name="concon-rules")
