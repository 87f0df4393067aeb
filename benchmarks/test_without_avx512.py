"""Some of the other benchmarks again, in a process where Numba and NumPy stop at AVX2."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite import binding

from benchmarks.tables import ROWS

CHOSEN = [
    "test_ranking.py::test_sizes",
    "test_bootstrap.py",
    "test_imaging.py::test_segmentation[C order-20]",
    "test_imaging.py::test_boxes[5000-80-None-2]",
]
SWITCHES = {
    "NUMBA_CPU_NAME": "x86-64-v3",
    "NUMBA_CPU_FEATURES": "",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


@pytest.mark.skipif(not binding.get_host_cpu_features().get("avx512f"), reason="no AVX-512")
def test_without_avx512(tmp_path, pytestconfig):
    if pytestconfig.getoption("--write-docs"):
        pytest.skip("the page has no table of these")
    command = [
        sys.executable,
        "-m",
        "pytest",
        *(f"benchmarks/{own}" for own in CHOSEN),
        "-k",
        "not (sizes and AP)",
    ]
    command.append(f"--save-rows={tmp_path / 'rows.json'}")
    subprocess.run(command, cwd=Path(__file__).parents[1], env=os.environ | SWITCHES, check=True)
    for table, rows in json.loads((tmp_path / "rows.json").read_text()).items():
        for row in rows:
            row["Work"] = "Bootstrap, " * (table == "bootstrap") + row["Work"]
            ROWS["avx2"].append(dict(list(row.items())[:5]))
