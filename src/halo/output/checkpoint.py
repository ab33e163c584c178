"""Checkpoints: the values that the blocks own, so that any split can go on from them.

Every process writes its pieces into a new folder. Replacing one small file, the manifest, then
makes that folder the checkpoint.
"""

from __future__ import annotations

import contextlib
import shutil
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, TypedDict

from jax import Array
from numpy.typing import NDArray

from ..declare.outline import Outline
from ..errors import InputError, RunError
from ..grid.grid import Place
from ..parallel.blocks import Blocks
from ..parallel.collective import on_first, together
from .checksums import Checked, add_up, checksum
from .files import read_json, write_json
from .run_folder import CHECKPOINT, STATE_PREFIX, RunFolder
from .shares import Piece, Region, Share, read_piece, read_region, region_of, write_pieces

CHECKPOINT_FORMAT_VERSION = 2


class OutputPart(TypedDict):
    """What a manifest says of one output. Its own attributes of these names are the first's."""

    records: int
    written: dict[str, Checked]
    masks: dict[str, int]


@dataclass(frozen=True)
class Manifest:
    """What a checkpoint holds, and what it counts on. Older ones lack the last parts."""

    step: int
    time: float
    records: int
    """How many records lie before `step`."""
    identity: Outline
    """What a resumed run must share with this one."""
    model: Outline
    pieces: list[Piece]
    written: dict[str, Checked] = field(default_factory=dict)
    """The output's variables as the run wrote them, so that it knows them again."""
    data: dict[str, Checked] = field(default_factory=dict)
    """The inputs and the initial data that the run read, by their keys in the model."""
    masks: dict[str, int] = field(default_factory=dict)
    """The checksum of each recorded variable's mask, as it is in the output."""
    reports: dict[str, float] = field(default_factory=dict)
    """Single numbers: how the last solves went, the clock, and when the means' periods began."""
    given_step: int | None = None
    """That of the first record, if the run was given a state."""
    further_outputs: list[OutputPart] = field(default_factory=list)

    @property
    def samples(self) -> int:
        """How many samples of a series lie before `step`."""
        return self.step - (self.given_step or 0)

    def for_output(self, number: int) -> Manifest:
        """The manifest as it would be if this output were the first."""
        return replace(self, **self.further_outputs[number - 1]) if number else self

    def with_parts(self, parts: Sequence[OutputPart]) -> Manifest:
        return replace(self, **parts[0], further_outputs=list(parts[1:]))


def shares_of(
    blocks: Blocks, arrays: Mapping[str, Array], places: Mapping[str, Place]
) -> Iterable[Share]:
    for name, place in places.items():
        for share in blocks.shares(arrays[name], place):
            yield (name, *share)


class Checkpoints:
    def __init__(self, folder: RunFolder, blocks: Blocks) -> None:
        self._folder, self._blocks = folder, blocks
        self._doing = f"write a checkpoint in {folder.path}"

    def latest(self) -> Manifest | None:
        """The checkpoint's manifest, if there is one. One process may call this alone."""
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

    def save(self, manifest: Manifest, shares: Iterable[Share]) -> Manifest:
        """Write the state, and return the manifest with its pieces. The step must be a new one."""
        transport, folder = self._blocks.transport, self._folder_of(manifest)

        def write_own() -> list[Piece]:
            folder.mkdir(exist_ok=True)
            return write_pieces(folder / f"{transport.process}.npz", shares)

        try:
            written = together(transport, write_own, self._doing)
        except RunError:  # give back the room, which may be what has run out
            if transport.process == 0:
                shutil.rmtree(folder, ignore_errors=True)
            raise
        return self.commit(replace(manifest, pieces=[each for own in written for each in own]))

    def commit(self, manifest: Manifest) -> Manifest:
        """Make this the checkpoint. Its pieces are on disk already."""

        def write() -> None:
            content = {"format_version": CHECKPOINT_FORMAT_VERSION, **asdict(manifest)}
            write_json(self._folder.path / CHECKPOINT, content, durable=True)
            self._folder.tidy(keep=self._folder_of(manifest).name)

        on_first(self._blocks.transport, write, self._doing)
        return manifest

    def read(self, manifest: Manifest, name: str, region: Region, out: NDArray[Any]) -> None:
        """Fill `out` with a region of a saved array."""
        pieces = [piece for piece in manifest.pieces if piece["array"] == name]
        with self._reading():
            read_region(self._folder_of(manifest), pieces, region, out)

    def checksums_as_record(self, manifest: Manifest, names: Collection[str]) -> dict[str, int]:
        """For those of these arrays that are saved, the checksum of a record of the saved state."""
        folder, record = self._folder_of(manifest), slice(manifest.records, manifest.records + 1)
        parts = []
        with self._reading():
            for piece in manifest.pieces:
                if piece["array"] in names:
                    values = read_piece(folder, piece)[None]
                    parts.append({piece["array"]: checksum((record, *region_of(piece)), values)})
        return add_up(parts)

    def _folder_of(self, manifest: Manifest) -> Path:
        return self._folder.path / f"{STATE_PREFIX}{manifest.step}"

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise self._damaged(error) from None

    def _damaged(self, error: Exception) -> InputError:
        return InputError(
            f"the checkpoint in {self._folder.path} is damaged ({error})",
            "Restore it from a copy, or start again with --overwrite (overwrite=True).",
        )
