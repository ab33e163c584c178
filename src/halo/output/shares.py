"""Whole arrays on disk as pieces: each process writes its own, and any split can read them."""

from __future__ import annotations

import math
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

from .files import written_whole

Region = tuple[slice, ...]
Share = tuple[str, int, Region, NDArray[Any]]
"""An array's name, a block's rank, the block's place in the whole array, and its values."""

SLAB_POINTS = 2**19
"""Data moves in parts of about this size, so that no copy of a block is ever needed."""


class Piece(TypedDict):
    """A part of a saved array: where it lies in the array, and in which member of which file."""

    array: str
    start: list[int]
    stop: list[int]
    file: str
    member: str
    crc: NotRequired[int]


def region_from(shape: Iterable[int]) -> Region:
    """The whole of an array of this shape."""
    return tuple(slice(0, size) for size in shape)


def size_of(region: Iterable[slice]) -> int:
    return math.prod(span.stop - span.start for span in region)


def slabs(region: Region, most_points: int = SLAB_POINTS) -> Iterator[Region]:
    """The region in parts of at most so many points, in the order in which an array stores them."""
    if not region:
        yield ()
        return
    first, others = region[0], region[1:]
    rows = max(1, most_points // max(1, size_of(others)))
    for start in range(first.start, first.stop, rows):
        for rest in slabs(others, most_points):
            yield (slice(start, min(start + rows, first.stop)), *rest)


def within(part: Region, whole: Region) -> Region:
    """Where an array that holds the region `whole` keeps `part`."""
    pairs = zip(part, whole, strict=True)
    return tuple(slice(p.start - w.start, p.stop - w.start) for p, w in pairs)


def overlap(one: Region, other: Region) -> Region | None:
    """None if they share no point. The region of one number is an empty tuple."""
    pairs = zip(one, other, strict=True)
    common = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs)
    return common if all(span.start < span.stop for span in common) else None


def region_of(piece: Piece) -> Region:
    return tuple(map(slice, piece["start"], piece["stop"]))


def write_pieces(file: Path, shares: Iterable[Share]) -> list[Piece]:
    """Save the shares as an .npz file, whose checksums reveal damage."""
    pieces: list[Piece] = []
    with written_whole(file) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, _, region, values in shares:
            for slab in slabs(region):
                member = f"{len(pieces)}.npy"
                with archive.open(member, "w", force_zip64=True) as stream:
                    np.save(stream, np.asarray(values[within(slab, region)], order="C"))
                start, stop = [span.start for span in slab], [span.stop for span in slab]
                piece = Piece(array=name, start=start, stop=stop, file=file.name, member=member)
                piece["crc"] = archive.getinfo(member).CRC
                pieces.append(piece)
    return pieces


def read_piece(folder: Path, piece: Piece) -> NDArray[Any]:
    with zipfile.ZipFile(folder / piece["file"]) as archive, archive.open(piece["member"]) as data:
        if "crc" in piece and piece["crc"] != archive.getinfo(piece["member"]).CRC:
            raise ValueError(f"{piece['file']} belongs to another checkpoint")
        return np.lib.format.read_array(data, allow_pickle=False)


def read_region(folder: Path, pieces: Sequence[Piece], region: Region, out: NDArray[Any]) -> None:
    """Fill `out` with a region of the array that these pieces make up."""
    filled = 0
    for piece in pieces:
        held = region_of(piece)
        if (common := overlap(held, region)) is not None:
            out[within(common, region)] = read_piece(folder, piece)[within(common, held)]
            filled += size_of(common)
    if filled != out.size:
        raise ValueError("some of its values are missing")
