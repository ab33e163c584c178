"""All that is known of one of a run's outputs before its values are, wherever they will be kept."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..declare.points import names_of
from ..declare.time import fixed_step
from ..grid.grid import Place
from ..model import Model, program_of
from ..program.outputs import Recording
from .cells import with_cells
from .conventions import (
    FORMAT_ATTRIBUTE,
    FORMAT_VERSION,
    SERIES_TIME,
    Contents,
    contents_of,
    dataset_attributes,
)
from .coordinates import is_open_ended
from .shares import Share
from .windows import kept_shares, windowed


def format_version(model: Model, is_from_state: bool) -> int:
    """A run that needs nothing of the latest format is stored in the first."""
    program = program_of(model)
    has_names = any(names_of(model.points[points]) for points in program.series.values() if points)
    needs_latest = (
        is_from_state
        or is_open_ended(model)
        or len(program.outputs) > 1
        or program.has_statistics
        or program.outputs[0].window
        or program.moved
        or has_names
    )
    return FORMAT_VERSION if needs_latest else 1


class Description:
    def __init__(self, model: Model, output: Recording, version: int) -> None:
        self._model, self._program, self._output = model, program_of(model), output
        self._attributes = dataset_attributes(model) | {FORMAT_ATTRIBUTE: version}
        self.places = {
            name: self._program.placements[source].place for name, source in output.sources.items()
        }
        """Those of a record's variables, on the whole grid."""

    def contents(
        self, times: NDArray[np.float64], steps: range, taken: Iterable[str] = ()
    ) -> Contents:
        """With records at these times, and samples at these steps. `taken` names are avoided."""
        contents = contents_of(self._model, self._output, times, steps, self._attributes)
        contents = with_cells(contents, self._program, self._output.sources, taken)
        return windowed(contents, self._model.grid, self._output.window)

    def masks(self, contents: Contents) -> dict[str, tuple[str, Place]]:
        """For each mask's variable, the state's mask that it holds, and its place."""
        return {
            name: (self._program.masks[self._output.sources[owner]].name, self.places[owner])
            for owner, name in contents.masks().items()
        }

    def kept(self, shares: Iterable[Share], places: Mapping[str, Place]) -> Iterator[Share]:
        """What the output keeps of these shares of the whole grid."""
        for share in shares:
            yield from kept_shares(share, self._model.grid, places[share[0]], self._output.window)

    def samples(
        self, times: NDArray[np.float64], series: Mapping[str, NDArray[Any]]
    ) -> dict[str, NDArray[Any]]:
        """The output's own among these series, with their times unless the steps give those."""
        own = {name: series[name] for name in self._output.series}
        if own and fixed_step(self._model._time) is None:
            own[SERIES_TIME] = times
        return own
