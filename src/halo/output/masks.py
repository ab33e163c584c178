"""An output has one mask for all the records of a variable, so a resumed run must keep to it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from .checksums import add_up, checksum
from .conventions import Contents
from .identity import UNDO
from .shares import Share, region_from

if TYPE_CHECKING:
    from .netcdf_store import NetcdfStore
    from .zarr_store import ZarrStore


def checksums_of_shares(shares: Iterable[Share]) -> dict[str, int]:
    return add_up({name: checksum(region, values)} for name, _, region, values in shares)


def stored_checksums(
    store: NetcdfStore | ZarrStore, contents: Contents, names: Iterable[str]
) -> dict[str, int]:
    """Of this process's share of each of these variables."""
    regions = {name: region_from(contents.variables[name].shape) for name in names}
    return {
        name: sum(checksum(*part) for part in store.read_back(name, region))
        for name, region in regions.items()
    }


def require_same_masks(
    earlier: Mapping[str, int],
    stored: Mapping[str, int],
    now: Mapping[str, int],
    definitions: Mapping[str, str],
    path: Path,
) -> None:
    """The first three have the checksum of the mask of each recorded variable that has one.

    `definitions` has the source of each variable that comes from a definition.
    """
    # A field's mask cannot have changed, though another back end may round it differently.
    for name in sorted(definitions):
        if earlier.get(name) != now.get(name):
            source = definitions[name]
            cause = f"define.{source} has other land now, and all its records share one mask"
            raise InputError(f"cannot resume {path}: {cause}", UNDO)
    for name, each in stored.items():
        if each != earlier.get(name):
            raise InputError(
                f"cannot resume {path}: the mask of {name} in it has been changed",
                "Undo that, or start again at another path.",
            )
