import ast
import functools
import graphlib
import inspect
import re
from pathlib import Path

import pytest

import fastmedeval

ROOT = Path(fastmedeval.__file__).parent
BASICS = [
    "arrays",
    "messages",
    "errors",
    "output",
    "parallel",
    "signatures",
    "simulate",
    "synonyms",
]
LAYERS = [
    *BASICS,
    *("kernels", "inputs", "inference", "results", "report", "engine", "tasks", "distributed"),
    *("analyses", "metrics", "catalogue", "loading", "compilation", "cli", "__main__"),
]


@functools.cache
def import_statements(path):
    nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    return [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]


def imported_layers(path):
    for node in import_statements(path):
        for name in node.names:
            parts = [*getattr(node, "module", "").split("."), *name.name.split(".")]
            package, *inside = filter(None, parts)
            if package == "fastmedeval" and inside not in ([], ["__version__"]):
                yield inside[0] if inside and inside[0] in LAYERS else "compilation"


def test_imports_point_toward_the_kernels():
    upward = [
        (str(path.relative_to(ROOT)), layer)
        for path in ROOT.rglob("*.py")
        if path != ROOT / "__init__.py"
        for layer in imported_layers(path)
        if LAYERS.index(layer) > LAYERS.index(path.relative_to(ROOT).with_suffix("").parts[0])
    ]
    assert upward == [(str(Path("tasks/binary/evaluate.py")), "distributed")]  # for Dask columns


def test_no_modules_import_each_other_in_a_circle():
    modules = {
        ".".join(path.relative_to(ROOT.parent).with_suffix("").parts): path
        for path in ROOT.rglob("[a-z]*.py")
    }
    imports = {
        name: {
            imported
            for node in import_statements(path)
            if isinstance(node, ast.ImportFrom)
            for imported in (node.module, *(f"{node.module}.{own.name}" for own in node.names))
            if imported in modules
        }
        for name, path in modules.items()
    }
    assert set(graphlib.TopologicalSorter(imports).static_order()) == set(modules)


def test_type_checkers_see_every_public_name():
    tree = ast.parse((ROOT / "__init__.py").read_text(encoding="utf-8"))
    seen = {node.asname for node in ast.walk(tree) if isinstance(node, ast.alias) and node.asname}
    assert seen == set(fastmedeval.__all__)


@pytest.mark.parametrize("module", [fastmedeval, fastmedeval.metrics])
def test_public_functions_have_examples(module):
    public = (getattr(module, name) for name in module.__all__)
    functions = list(filter(inspect.isfunction, public))
    assert [function for function in functions if ">>>" not in function.__doc__] == []
    returning = [f for f in functions if inspect.signature(f).return_annotation is not None]
    assert [function for function in returning if "Returns\n" not in function.__doc__] == []


@pytest.mark.parametrize("name", fastmedeval.__all__)
def test_the_reference_shows_every_option(name):
    assert f".{name}\n" in (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
    if inspect.isfunction(function := getattr(fastmedeval, name)):
        described = set(
            re.findall(r"\w+", " ".join(re.findall(r"(?m)^[\w*, ]+$", function.__doc__)))
        )
        parameters = inspect.signature(function).parameters.values()
        assert [
            p.name for p in parameters if p.name not in described or p.kind is p.VAR_KEYWORD
        ] == []


def test_the_defaults_in_a_signature_are_those_that_apply():
    shown = inspect.signature(fastmedeval.evaluate).bind([0, 0, 1, 1], [1, 3, 2, 4])
    shown.apply_defaults()
    explicit = fastmedeval.evaluate(*shown.args, **shown.kwargs)
    assert explicit.to_dict() == fastmedeval.evaluate(*shown.args).to_dict()
