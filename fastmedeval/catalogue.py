"""The metrics of every task that the package exports."""

import sys

import fastmedeval
lazy from fastmedeval.engine.metric import Registry


def registry_of(task: str) -> Registry | None:
    """Find a task's metrics, in the module of its `evaluate` function."""
    name = "evaluate" if task in ("binary", "multilabel") else f"evaluate_{task}"
    module = (
        sys.modules[getattr(fastmedeval, name).__module__] if name in fastmedeval.__all__ else None
    )
    return getattr(module, "REGISTRY", None)


def registries() -> list[Registry]:
    """List the metrics of each task, those of `evaluate` first."""
    tasks = ["binary", *(name.removeprefix("evaluate_") for name in fastmedeval.__all__)]
    return list(dict.fromkeys(filter(None, map(registry_of, tasks))))
