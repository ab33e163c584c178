"""Checkpoints: the values that the blocks own, so that any split can go on from them.

Every process writes its pieces into a new folder. Replacing one small file, the manifest, then
makes that folder the checkpoint.
"""

from __future__ import annotations

import functools
import shutil
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from jax import Array
from numpy.typing import NDArray

from ..declare.outline import Outline
from ..errors import InputError, RunError
from ..grid.axes import Location
from ..parallel.blocks import Blocks
from ..parallel.collective import on_first, together
from .files import read_json, write_json
from .run_folder import CHECKPOINT, STATE_PREFIX, RunFolder
from .shares import Piece, Share, read_region, write_pieces

CHECKPOINT_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Manifest:
    step: int
    time: float
    records: int
    """How many records lie before `step`."""
    identity: Outline
    """What a resumed run must share with this one."""
    model: Outline
    pieces: list[Piece]


def shares_of(
    blocks: Blocks, arrays: Mapping[str, Array], locations: Mapping[str, Location]
) -> Iterable[Share]:
    for name, location in locations.items():
        for share in blocks.shares(arrays[name], location):
            yield (name, *share)


class Checkpoints:
    def __init__(self, folder: RunFolder, blocks: Blocks) -> None:
        self._folder, self._blocks = folder, blocks
        self._doing = f"write a checkpoint in {folder.path}"

    def latest(self) -> Manifest | None:
        """Reads on this process alone."""
        try:
            saved = dict(read_json(self._folder.path / CHECKPOINT))
            if (version := saved.pop("format_version")) > CHECKPOINT_FORMAT_VERSION:
                raise InputError(
                    f"the checkpoint in {self._folder.path} has format {version}, "
                    f"and this halo reads up to {CHECKPOINT_FORMAT_VERSION}",
                    "Upgrade halo.",
                )
            return Manifest(**saved)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except InputError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise self._damaged(error) from None

    def save(self, manifest: Manifest, shares: Iterable[Share]) -> None:
        """Adds the pieces to the manifest. The last checkpoint must be of another step."""
        transport, states = self._blocks.transport, f"{STATE_PREFIX}{manifest.step}"

        def write_own() -> list[Piece]:
            (self._folder.path / states).mkdir(exist_ok=True)
            return write_pieces(self._folder.path / states / f"{transport.process}.npz", shares)

        def commit() -> None:
            content = {"format_version": CHECKPOINT_FORMAT_VERSION, **asdict(manifest)}
            write_json(self._folder.path / CHECKPOINT, content, durable=True)
            self._folder.tidy(keep=states)

        try:
            written = together(transport, write_own, self._doing)
        except RunError:  # give back the room, which may be what has run out
            if transport.process == 0:
                shutil.rmtree(self._folder.path / states, ignore_errors=True)
            raise
        manifest.pieces.extend(piece for pieces in written for piece in pieces)
        on_first(transport, commit, self._doing)

    def load(self, manifest: Manifest, name: str, location: Location) -> Array:
        """An array as blocks, whose ghosts and slack repeat real values."""
        folder = self._folder.path / f"{STATE_PREFIX}{manifest.step}"
        pieces = [piece for piece in manifest.pieces if piece["array"] == name]
        storage, loaded = self._blocks.storage, []

        def block_of(rank: int) -> NDArray[Any]:
            block = np.empty(storage.shape, manifest.identity["dtype"])
            stored, whole = storage.owned(rank, location)
            try:
                read_region(folder, pieces, whole, block[stored])
            except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
                raise self._damaged(error) from None
            return _with_edges_repeated(block, stored)

        place = functools.partial(self._blocks.transport.place, block_of)
        together(self._blocks.transport, lambda: loaded.append(place()), f"read {folder}")
        return loaded[0]

    def _damaged(self, error: Exception) -> InputError:
        return InputError(
            f"the checkpoint in {self._folder.path} is damaged ({error})",
            "Restore it from a copy, or start again with --overwrite (overwrite=True).",
        )


def _with_edges_repeated(block: NDArray[Any], stored: tuple[slice, ...]) -> NDArray[Any]:
    for axis, span in enumerate(stored):
        layers = np.moveaxis(block, axis, 0)
        layers[: span.start], layers[span.stop :] = layers[span.start], layers[span.stop - 1]
    return block
