"""The commands of docs/screening.md print what the page shows."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.running import run

PAGE = (Path(__file__).parents[2] / "docs" / "screening.md").read_text(encoding="utf-8")
STEPS = re.findall(r"```sh\nfastmedeval ([^`]*)```\n\n```text\n([^`]*)```", PAGE)


def test_every_command_is_a_step():
    assert len(STEPS) == PAGE.count("```sh\nfastmedeval") > 0


@pytest.mark.parametrize(("command", "shown"), STEPS, ids=range(len(STEPS)))
def test_step(command, shown, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    if "mammo.csv" in command:
        table = request.getfixturevalue("reference")("mammo/nyu_reader_study.csv")
        table.to_csv("mammo.csv", index=False)
    else:
        subprocess.run([sys.executable, "-c", re.search(r'python -c "(.*)"', PAGE)[1]], check=True)
    printed = " ".join(run(*shlex.split(command.replace("\\\n", ""))).stdout.split())
    for line in shown.splitlines():
        assert " ".join(line.split()) in printed
