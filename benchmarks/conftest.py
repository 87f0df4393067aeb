"""Time the package beside its peers, and with --write-docs put the tables in the docs."""

import json
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

import pytest
from llvmlite import binding

import fastmedeval as fme
from benchmarks.peers import timed
from benchmarks.tables import ROWS, duration, markdown, significant, write_section
from benchmarks.timing import best_time
from fastmedeval.parallel import thread_count
from tests.conftest import reference, reference_folder  # noqa: F401 - fixtures

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
collect_ignore = ["coverage", "figure.py", "peer_worker.py"]  # programs of their own


def pytest_addoption(parser):
    parser.addoption("--write-docs", action="store_true", help="rewrite docs/performance.md")
    parser.addoption("--save-rows", type=Path, help="write the tables to this file as JSON")


@pytest.fixture(scope="session", autouse=True)
def _compiled():
    fme.warmup()


@pytest.fixture
def compare():
    """Time `ours` against the fastest of `peers`. A peer is a call, or seconds measured apart."""

    def run(table, work, ours, peers, goal, familiar=None, **extra):
        def seconds(contenders):
            return {n: best_time(c) if callable(c) else c for n, c in (contenders or {}).items()}

        own = best_time(ours)
        peer, theirs = min(seconds(peers).items(), key=lambda item: item[1])
        missed = ", missed" if goal and theirs / own < goal else ""
        row = {
            "Work": work,
            "fastmedeval": duration(own),
            "Against": f"{peer}, {duration(theirs)}",
            "Ratio": f"**{significant(theirs / own)}x**",
            "Goal": f"{goal:,g}x{missed}" if goal else "",
        }
        row |= {name: f"{significant(t / own)}x" for name, t in seconds(familiar).items()}
        ROWS[table].append(row | extra)

    return run


def machine():
    cpu = Path("/proc/cpuinfo")
    details = cpu.read_text() if cpu.exists() else ""
    model = re.search(r"model name\s*: (.*)", details)
    core = binding.get_host_cpu_name()
    versions = {name: version(name) for name in ("numpy", "numba", "scipy", "scikit-learn")}
    peers = timed({name: f"version({name!r})" for name in ("scors", "rapidstats")})
    versions |= {name: peer.value for name, peer in peers.items()}
    return (
        f"Measured on {thread_count(None)} cores of {model[1] if model else platform.machine()}"
        f" ({core}){' with AVX-512' if 'avx512f' in details else ''},\n"
        f"Python {platform.python_version()}, "
        + ", ".join(f"{name} {number}" for name, number in versions.items())
        + "."
    )


def pytest_terminal_summary(terminalreporter, config):
    if path := config.getoption("--save-rows"):
        path.write_text(json.dumps(ROWS))
    description = machine()
    for content in (*map(markdown, ROWS.values()), description):
        terminalreporter.write_line(os.linesep + content)
    if config.getoption("--write-docs"):
        write_section(PAGE, "machine", description)
        for name in ROWS.keys() - {"avx2"}:  # the page is for users, to whom our goals mean nothing
            write_section(PAGE, name, markdown(ROWS[name], without=["Goal"]))
