import functools
import json
import shlex
from unittest import mock

import typer
from typer.testing import CliRunner

from fastmedeval.cli.app import app


# The runner would build all the commands again for every call, which takes longer than most.
@mock.patch("typer.testing._get_command", functools.cache(typer.main.get_command))
def run(*arguments, **options):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)


def document(*arguments):
    result = run(*arguments, "--json", "-")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def of(command):
    return document(*shlex.split(command))


def refusal(*arguments):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "Error: unexpected" not in result.stderr
    return result.stderr
