"""A model as flat text, key by key, so that the difference between two can be named."""

from __future__ import annotations

import dataclasses
import hashlib
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..files.tables import Table
from ..grid.axes import Axis, every_face, is_stretched
from .model import ModelDeclaration
from .points import place_points, table_of

Outline = dict[str, str]
_MOST_NAMED, _MOST_CHARACTERS = 3, 100


def outline(model: ModelDeclaration) -> Outline:
    """Each value of the model as text, under a key such as `grid.x.cells`.

    Defaults are left out, so that a key added by a later version changes no stored outline.
    """
    entries = dict(_entries(model, ()))
    for name, points in model.points.items():
        if table_of(points):  # It counts by what it holds, as if that were written out.
            entries |= _entries(place_points(model.grid, points), ("points", name))
    for name, each in model.grid._inputs.items():
        entries[f"geometry.inputs.{name}"] = _digested(each.values)
    return entries


def _entries(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    key = ".".join(path)
    if isinstance(value, Table):
        return
    if isinstance(value, Mapping):
        for name, each in value.items():
            yield from _entries(each, (*path, str(name)))
    elif isinstance(value, tuple | list):
        if all(isinstance(each, str | int | float) for each in value):
            yield key, f"[{', '.join(map(str, value))}]"
        else:
            yield from _entries(dict(enumerate(value)), path)
    elif isinstance(value, Axis) and is_stretched(value):
        # An expression counts by its text, since another machine may round it differently.
        faces = value.faces if isinstance(value.faces, str) else every_face(value)
        stated = {"faces": faces, "cells": value.cells, "units": value.units}
        flags = {"periodic": value.periodic or None, "fold": value.fold or None}
        yield from _entries(stated | flags, path)
    elif dataclasses.is_dataclass(value):
        if "boundary" in path:  # its kind is not among its attributes
            yield key, type(value).__name__
        for field in dataclasses.fields(value):
            if field.init and not _is_default(each := getattr(value, field.name), field):
                yield from _entries(each, (*path, field.name))
    elif hasattr(value, "__array__") and np.ndim(value):
        yield key, _digested(value)
    elif value is not None:
        yield key, " ".join(str(value).split())


def _digested(array: Any) -> str:
    digest = hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()[:12]
    return f"an array of shape {np.shape(array)} and digest {digest}"


def _is_default(value: Any, field: dataclasses.Field[Any]) -> bool:
    if isinstance(value, tuple):
        return not value and field.default == ()
    return isinstance(value, str | int | float) and value == field.default


def differing_keys(one: Outline, other: Outline) -> list[str]:
    """The keys whose values differ by more than spaces, or that only one outline has."""
    one, other = ({key: text.replace(" ", "") for key, text in o.items()} for o in (one, other))
    return [key for key in one | other if one.get(key) != other.get(key)]


def describe_difference(one: Outline, other: Outline, here: str, there: str) -> str:
    """The first few differences, as `describe_key` words them. Empty if the two are alike."""
    keys = differing_keys(one, other)
    named = [describe_key(key, one, other, here, there) for key in keys[:_MOST_NAMED]]
    if len(keys) > _MOST_NAMED:
        named.append(f"and {len(keys) - _MOST_NAMED} more")
    return "; ".join(named)


def describe_key(key: str, one: Outline, other: Outline, here: str, there: str) -> str:
    """As in "grid.x.cells is 8 here and 4 there". Long values are shown where they part."""
    values = [each.get(key, "not set") for each in (one, other)]
    alike = len(os.path.commonprefix(values))  # noqa: RUF071 (they are not paths)
    if alike >= _MOST_CHARACTERS:
        values = [f"...{each[alike - _MOST_CHARACTERS // 2 :]}" for each in values]
    first, second = (each[:_MOST_CHARACTERS] for each in values)
    return f"{key} is {first} {here} and {second} {there}"
