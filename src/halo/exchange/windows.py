"""Where a plan's strips lie in a block's arrays."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from jax import Array

from ..jax_support.strips import Window
from .transfers import Strip

T = TypeVar("T")


def strip_window(array: Array, strip: Strip, at: Any, layers: int | None = None) -> Window:
    """The strip's place from layer `at` on, across any leading dimensions of the user's."""
    corner: list[Any] = list(strip.start)
    shape = list(strip.shape)
    corner[strip.axis] = at if isinstance(at, Array) else int(at)
    shape[strip.axis] = layers or strip.layers
    leading = array.shape[: -len(shape)]
    return Window(strip.array, (*[0] * len(leading), *corner), (*leading, *shape))


def by_dtype(items: Sequence[T], array_of: Callable[[T], Array]) -> list[list[T]]:
    """The items in groups whose arrays can share a buffer."""
    groups = defaultdict(list)
    for item in items:
        groups[array_of(item).dtype].append(item)
    return list(groups.values())
