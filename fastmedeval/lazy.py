"""Attributes that are computed on first use."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class cached_property(Generic[Value]):  # noqa: N801
    """As in functools, whose version in Python 3.11 takes one lock for all instances.

    That lock would make concurrent evaluations queue, and could be inherited over a fork.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        # Threads may both compute it, but all go on with the first result.
        value: Value = instance.__dict__.setdefault(self._compute.__name__, self._compute(instance))
        return value
