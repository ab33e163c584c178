"""Finds what a user has added to an output, so that a run can keep it or refuse to go on."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .conventions import (
    ABSENT_ATTRIBUTE,
    DATASET,
    MASK_ATTRIBUTE,
    MODEL_ATTRIBUTE,
    RADIANS_ATTRIBUTE,
    RADIUS_ATTRIBUTE,
    Attributes,
    Contents,
    Variable,
)
from .shares import region_from, slabs

_COORDINATES = "coordinates"
# Without a note of the attributes that halo wrote, those with these names count as halo's.
_DATASET_NAMES = ("Conventions", "title")
_VARIABLE_NAMES = (
    *("long_name", "units", "comment", "grid", "location", "axis", "cell_width"),
    *("c_grid_axis_shift", "cf_role", "topology_dimension"),
    *("node_dimensions", "face_dimensions", "volume_dimensions"),
    *(ABSENT_ATTRIBUTE, MASK_ATTRIBUTE, RADIUS_ATTRIBUTE, RADIANS_ATTRIBUTE),
)


@dataclass(frozen=True)
class Additions:
    """What a stored output holds that halo did not write."""

    variables: dict[str, Variable] = field(default_factory=dict)
    attributes: dict[str, Attributes] = field(default_factory=dict)
    """Those that were added to the dataset or to halo's variables, or edited there, by owner."""

    def describe(self) -> list[str]:
        named = [f"the variable {name}" for name in self.variables]
        for owner, attributes in self.attributes.items():
            named += [describe_attribute(owner, key) for key in attributes]
        return named

    def added_to(self, contents: Contents) -> Contents:
        """The contents with the user's attributes. The user's variables are not among them."""
        variables = {
            name: replace(each, attributes=_joined(each.attributes, self.attributes.get(name, {})))
            for name, each in contents.variables.items()
        }
        return Contents(_joined(contents.attributes, self.attributes.get(DATASET, {})), variables)


def _joined(halos: Attributes, users: Attributes) -> Attributes:
    """The user's values win, but a list of coordinates keeps the names of both."""
    joined = halos | users
    if _COORDINATES in halos:
        names = f"{halos[_COORDINATES]} {joined[_COORDINATES]}".split()
        joined[_COORDINATES] = " ".join(dict.fromkeys(names))
    return joined


def describe_attribute(owner: str, key: str) -> str:
    return f"the attribute {key}" if owner == DATASET else f"the attribute {key} of {owner}"


def note_attributes(contents: Contents) -> dict[str, Any]:
    """What `find_additions` needs in order to know these attributes again."""
    written = {
        owner: {key: str(value) for key, value in attributes.items() if key != MODEL_ATTRIBUTE}
        for owner, attributes in contents.attributes_by_owner().items()
    }
    return {"attributes": written, "model": _model_digest(contents)}


def find_additions(
    stored: Contents, own: Collection[str], notes: dict[str, Any], new: Contents, resume: bool
) -> Additions:
    """`own` names halo's variables in `stored`, and `new` is what this run would write."""
    # xarray's append wipes the dataset's attributes, and that does not outdate the notes.
    is_outdated = MODEL_ATTRIBUTE in stored.attributes and notes.get("model") != _model_digest(
        stored
    )
    written = None if is_outdated else notes.get("attributes")
    coming = new.attributes_by_owner()

    def is_users(owner: str, key: str, value: Any) -> bool:
        if key.startswith("halo_") and owner == DATASET:
            return False
        if key == _COORDINATES:
            return not set(str(value).split()) <= set(own)
        if owner == DATASET and key == "source":
            return not re.fullmatch(r"halo \d\S*", str(value))  # of whichever version
        if written is None and resume:
            return key not in coming.get(owner, {})
        if written is None:
            is_coming = key in coming.get(owner, {}) and str(coming[owner][key]) == str(value)
            is_usual = key in (_DATASET_NAMES if owner == DATASET else _VARIABLE_NAMES)
            return not (is_coming or is_usual)
        before = written.get(owner, {}).get(key)
        # A new value that the model gives replaces the user's edit of the old one.
        is_restated = key in coming.get(owner, {}) and str(coming[owner][key]) != before
        return str(value) != before and not is_restated

    attributes = {
        owner: {key: value for key, value in each.items() if is_users(owner, key, value)}
        for owner, each in stored.attributes_by_owner().items()
        if owner == DATASET or owner in own
    }
    variables = {name: each for name, each in stored.variables.items() if name not in own}
    return Additions(variables, {owner: each for owner, each in attributes.items() if each})


def _model_digest(contents: Contents) -> str:
    return hashlib.sha256(ascii(contents.attributes.get(MODEL_ATTRIBUTE)).encode()).hexdigest()


def first_misfit(
    added: Additions, stored: Contents, new: Contents, may_grow: bool
) -> tuple[str, str] | None:
    """A variable of the user's, and a dimension of it that would no longer mean the same."""
    sizes = new.sizes()
    for name, variable in added.variables.items():
        for dimension, size in zip(variable.dimensions, variable.shape, strict=False):
            old, coming = stored.variables.get(dimension), new.variables.get(dimension)
            new_size = sizes.get(dimension, size)
            fits = size <= new_size if may_grow else size == new_size
            if fits and old and dimension not in added.variables:
                fits = coming is not None and _begins_with(coming, old)
            if not fits:
                return name, dimension
    return None


def _begins_with(coordinate: Variable, other: Variable) -> bool:
    if not (coordinate.read and other.read and other.shape <= coordinate.shape):
        return False
    parts = slabs(region_from(other.shape))
    return all(np.array_equal(coordinate.read(part), other.read(part)) for part in parts)
