"""What a run has read besides its model, and how that differs from the run that it resumes."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array

from ..declare.points import velocity_of
from ..grid.grid import Place
from ..model import program_of
from ..output.changes import review_changes
from ..output.checkpoint import Manifest
from ..output.checksums import Checked, checksum
from ..stepping.state import State
from .setup import Setup

_STATE = "state"
_OTHER_STATE = "this state is not the one that the run started from, and its fields have no effect"


def checksums_at_start(
    setup: Setup, start: State, had_state: bool, earlier: Mapping[str, Checked] | None = None
) -> dict[str, Checked]:
    """By key. `had_state` if this run, or one that it resumes, was given a state."""
    data = setup.feed.checksums(start, earlier)
    if not had_state:
        return data
    model, program = setup.model, program_of(setup.model)
    sums = {f"weights.{name}": _of_whole(start.weights.get(name)) for name in model.external}
    for name, points in model.points.items():
        if not velocity_of(points):
            # A state keeps a position to 14 digits or so.
            places = [np.float32(each) for each in program.points[name].values()]
            sums[f"points.{name}"] = _of_whole(places)
    for name in (name for name in model.fields if name in program.masks):
        mask = program.masks[name]
        sums[f"fields.{name}.mask"] = _of_blocks(setup, [(start.masks[mask.name], mask.place)])
    if setup.given_step is not None:
        fields = [(start.fields[name], each.place) for name, each in program.fields.items()]
        sums[_STATE] = _of_blocks(setup, fields)
    inputs = {key: each for key, each in data.items() if key.startswith("inputs.")}
    return inputs | {key: Checked(length=0, checksum=each) for key, each in sums.items()}


def _of_whole(tree: Any) -> int:
    return zlib.crc32(b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(tree)))


def _of_blocks(setup: Setup, arrays: Iterable[tuple[Array, Place]]) -> int:
    shares = (share for array, place in arrays for share in setup.blocks.shares(array, place))
    own = sum(checksum(region, values) for _, region, values in shares)
    return sum(setup.blocks.transport.allgather(own)) % 2**64


def changes_since(
    manifest: Manifest, setup: Setup, start: State, data: dict[str, Checked], path: Path
) -> list[str]:
    """Describe each, or refuse. In `data`, the checksum of a state becomes the earlier run's."""
    is_given, was_given = setup.given_step is not None, manifest.given_step is not None
    now = dict(data)
    if any(
        now[key]["length"] != manifest.data[key]["length"] for key in now.keys() & manifest.data
    ):
        now = checksums_at_start(setup, start, is_given or was_given, manifest.data)
    same = {key: now[key] == each for key, each in manifest.data.items() if key in now}
    is_other_state = not same.pop(_STATE, True)
    if _STATE in manifest.data:
        data[_STATE] = manifest.data[_STATE]
    changes = review_changes(setup.model, manifest.model, same, path, was_given and not is_given)
    if is_other_state or (is_given and not was_given):
        changes.append(_OTHER_STATE)
    return changes
