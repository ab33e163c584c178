"""A model as flat text, key by key, so that the difference between two can be named."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .model import ModelDeclaration

Outline = dict[str, str]


def outline(model: ModelDeclaration) -> Outline:
    """Defaults are left out, so that a key added by a later version changes no stored outline."""
    return dict(_entries(model, ()))


def _entries(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    key = ".".join(path)
    if isinstance(value, Mapping):
        for name, each in value.items():
            yield from _entries(each, (*path, str(name)))
    elif isinstance(value, tuple | list):
        if all(isinstance(each, str | int | float) for each in value):
            yield key, f"[{', '.join(map(str, value))}]"
        else:
            yield from _entries(dict(enumerate(value)), path)
    elif dataclasses.is_dataclass(value):
        if "boundary" in path:  # its kind is not among its attributes
            yield key, type(value).__name__
        for field in dataclasses.fields(value):
            if field.init and not _is_default(each := getattr(value, field.name), field):
                yield from _entries(each, (*path, field.name))
    elif hasattr(value, "__array__") and np.ndim(value):
        digest = hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()[:12]
        yield key, f"an array of shape {np.shape(value)} and digest {digest}"
    elif value is not None:
        yield key, " ".join(str(value).split())


def _is_default(value: Any, field: dataclasses.Field[Any]) -> bool:
    return isinstance(value, str | int | float) and value == field.default


def differing_keys(one: Outline, other: Outline) -> list[str]:
    """Spaces within a value make no difference."""
    one, other = ({key: text.replace(" ", "") for key, text in o.items()} for o in (one, other))
    return [key for key in one | other if one.get(key) != other.get(key)]


def describe_difference(one: Outline, other: Outline, here: str, there: str) -> str:
    """As in "grid.x.cells is 8 here and 4 there". Empty if the two are alike."""
    keys = differing_keys(one, other)

    def shown(each: Outline, key: str) -> str:
        return each.get(key, "not set")[:100]

    named = [f"{k} is {shown(one, k)} {here} and {shown(other, k)} {there}" for k in keys[:3]]
    return "; ".join(named) + (f"; and {len(keys) - 3} more" if len(keys) > 3 else "")
