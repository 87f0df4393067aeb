import ast
from pathlib import Path

import fastmedeval

LAYERS = ["kernels", "inputs", "inference", "report", "study", "tasks", "metrics", "io", "cli"]


def test_imports_point_toward_the_kernels():
    upward = []
    for height, layer in enumerate(LAYERS):
        for path in (Path(fastmedeval.__file__).parent / layer).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("fastmedeval."):
                    upward += [(path.name, node.module)] * (
                        node.module.split(".")[1] in LAYERS[height + 1 :]
                    )
    assert upward == []
