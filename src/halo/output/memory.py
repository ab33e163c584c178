"""Keeps a run's first output in memory, whole on every process."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from jax import Array
from numpy.typing import NDArray

from ..grid.grid import Place
from ..model import Model, program_of
from ..parallel.blocks import Blocks
from .conventions import TIME_BOUNDS
from .description import Description, format_version
from .shares import region_from

if TYPE_CHECKING:
    import xarray


class MemoryOutput:
    """Takes the place of an `OutputWriter`."""

    path = "the dataset"
    step_to_keep = None

    def __init__(self, model: Model, blocks: Blocks, given_step: int | None) -> None:
        version = format_version(model, given_step is not None)
        self._output = program_of(model).outputs[0]
        self._description = Description(model, self._output, version)
        self._blocks, self._steps = blocks, range(given_step or 0, given_step or 0)
        self._empty = self._description.contents(np.empty(0), self._steps)
        self._times: list[float] = []
        self._parts: dict[str, list[NDArray[Any]]] = {}
        self._masks: dict[str, NDArray[Any]] = {}

    @property
    def records(self) -> int:
        return len(self._times)

    def write_masks(self, masks: Mapping[str, Array]) -> None:
        for name, (mask, place) in self._description.masks(self._empty).items():
            shape = self._empty.variables[name].shape
            self._masks[name] = self._gathered(name, masks[mask], place, shape)

    def write_record(
        self, arrays: Mapping[str, Array], step: int, time: float, since: float
    ) -> None:
        for name, place in self._description.places.items():
            values = self._gathered(
                name, arrays[name], place, self._empty.variables[name].shape[1:]
            )
            self._parts.setdefault(name, []).append(values[None])
        if self._output.statistics:
            self._parts.setdefault(TIME_BOUNDS, []).append(np.array([[since, time]]))
        self._times.append(time)

    def _gathered(
        self, name: str, array: Array, place: Place, shape: tuple[int, ...]
    ) -> NDArray[Any]:
        whole = self._blocks.gather(array, place)
        kept, share = np.empty(shape, whole.dtype), (name, 0, region_from(whole.shape), whole)
        for _, _, region, values in self._description.kept([share], {name: place}):
            kept[region] = values
        return kept

    def write_series(
        self, first: int, times: NDArray[np.float64], series: Mapping[str, NDArray[Any]]
    ) -> None:
        for name, values in self._description.samples(times, series).items():
            self._parts.setdefault(name, []).append(values.copy())  # or it would hold its buffer
        self._steps = range(self._steps.start, first + len(times))

    def trim(self) -> None:
        """It has no room to spare."""

    def dataset(self) -> xarray.Dataset:
        """As `open_output` would give it. Call it once."""
        import xarray  # slow to import

        contents = self._description.contents(np.array(self._times), self._steps)

        def variables() -> Iterator[tuple[str, Any]]:
            for name, each in contents.variables.items():
                if each.read:
                    values = each.read(region_from(each.shape))
                elif name in self._masks:
                    values = self._masks[name]
                else:
                    values = np.concatenate(self._parts.pop(name))
                yield name, (each.dimensions, np.asarray(values, each.dtype), each.attributes)

        stored = xarray.Dataset(dict(variables()), attrs=contents.attributes)
        return xarray.decode_cf(stored, decode_times=False, decode_timedelta=False).load()
