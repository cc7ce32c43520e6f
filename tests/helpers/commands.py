"""Ways to run the command line."""

import subprocess
import sys

from typer.testing import CliRunner

from concon_rules.cli import app


def command(*arguments):
    return [sys.executable, "-m", "concon_rules", *map(str, arguments)]


def in_new_process(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, timeout=600, **options)


def succeeds(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def refuses(*arguments):
    """The message. An exception that would have been a traceback fails the test."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 1, result.output
    return result.output[result.output.index("Error: ") :]
