"""The commands of the docs' walkthroughs print what the pages show."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.running import run

DOCS = Path(__file__).parents[2] / "docs"
PAGES = "".join((DOCS / f"{name}.md").read_text("utf-8") for name in ("screening", "survival"))
STEPS = re.findall(r"```sh\nfastmedeval ([^`]*)```\n\n```text\n([^`]*)```", PAGES)
PUBLIC = {"mammo.csv": "mammo/nyu_reader_study.csv", "gbsg.csv": "survival/gbsg.csv"}


def test_every_command_is_a_step():
    assert len(STEPS) == PAGES.count("```sh\nfastmedeval") > 0


@pytest.fixture(scope="module")
def exams(tmp_path_factory):
    folder, code = tmp_path_factory.mktemp("exams"), re.search(r'python -c "(.*)"', PAGES)[1]
    subprocess.run([sys.executable, "-c", code], check=True, cwd=folder)
    return folder / "exams.csv"


@pytest.mark.parametrize(("command", "shown"), STEPS, ids=range(len(STEPS)))
def test_step(command, shown, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    if (file := command.split()[1]) in PUBLIC:
        request.getfixturevalue("reference")(PUBLIC[file]).to_csv(file, index=False)
    else:
        shutil.copy(request.getfixturevalue("exams"), tmp_path)
    result = run(*shlex.split(command.replace("\\\n", "")))
    assert result.exit_code == 0, result.stderr
    printed = " ".join(result.stdout.split())
    for line in shown.splitlines():
        assert " ".join(line.split()) in printed
