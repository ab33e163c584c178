"""What a back end must provide. Schedules are made from this too, so it imports no JAX."""

from __future__ import annotations

import abc
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from ..errors import InputError
from ..kernel.reach import Widths
from ..kernel.sweep import Kernel, Pass, Sweep, sweep_of

if TYPE_CHECKING:
    from jax import Array
    from jax.typing import ArrayLike

_LANES = 16  # the most numbers that any CPU's vector holds
_SHORTEST_ALIGNED_ROW = 100
_PAGE = 1024  # numbers in float32. Those a page apart compete for one set of the first cache.
_ROWS_FOR_A_SPARE_ONE = 32
_MOST_SPARE_ROWS = 3


class Unavailable(InputError):
    """A back end cannot run on this machine. The cause says what is lacking."""


class Costs(NamedTuple):
    """Rough times in nanoseconds, by which the depth of temporal blocking is chosen."""

    operation: float
    """Of one addition or multiplication at one point, in float32."""
    byte_from_memory: float
    call: float
    cache_bytes: float


class Backend(abc.ABC):
    """Runs sweeps. Only `name` and `run_sweep` have no default."""

    name: ClassVar[str]
    platforms: ClassVar[tuple[str, ...] | None] = None
    """The platforms of JAX that it runs on, if not all."""
    costs: ClassVar[Costs | None] = None
    """None if it gains nothing from taking several steps in one sweep."""

    @abc.abstractmethod
    def run_sweep(
        self, sweep: Sweep, values: Mapping[str, Array], boxes: ArrayLike, repeats: ArrayLike
    ) -> dict[str, Array]:
        """The arrays that the sweep writes, after its last `repeats` repeats.

        It must work under jit, vmap and derivatives. `values` holds the sweep's arguments.
        """

    def run(self, kernel: Kernel, values: Mapping[str, Array]) -> dict[str, Array]:
        """The outputs of one kernel, computed over all of its region."""
        sweep = sweep_of(kernel)
        return self.run_sweep(sweep, values, sweep.whole_boxes, 1)

    def blank_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The shape of the zeros that stand for a new array, when a sweep is to write it."""
        return shape

    def check_installed(self) -> None:  # noqa: B027
        """Raise Unavailable if a program that it needs is missing. This must not import JAX."""

    def check_working(self) -> None:  # noqa: B027
        """Raise Unavailable if a trial shows that it does not work."""

    def trimmable(self, passes: Sequence[Pass]) -> dict[str, Kernel]:
        """The arrays that a loop should carry cut down to one kernel's layers, with that kernel."""
        return {}

    def padding(self, capacity: Sequence[int], padding: Widths, reach: Widths) -> Widths:
        """The layers to store around a block, given the least `padding` and the stencils' `reach`.

        The default lets a kernel work in whole, aligned vectors without ever padding an array.
        """
        # An adjoint kernel computes the ghosts' cotangents, and so reads twice as far.
        wide = [
            [max(width, 2 * max(widths)) for width in pair]
            for pair, widths in zip(padding, reach, strict=True)
        ]
        if len(wide) > 1 and capacity[-1] + sum(padding[-1]) >= _SHORTEST_ALIGNED_ROW:
            wide[-1] = _along_rows(capacity[-1], *wide[-1])
        if len(wide) == 3:
            rows, length = (n + sum(pair) for n, pair in zip(capacity[1:], wide[1:], strict=True))
            wide[1][1] += _rows_between_planes(rows, length, sum(reach[0]))
        # A kernel starts early by its stencil's span, and its vectors run over the ends of rows.
        layer = math.prod(n + sum(pair) for n, pair in zip(capacity[1:], wide[1:], strict=True))
        overrun = math.ceil((_LANES + 4 * max(reach[-1])) / layer)
        if len(wide) == 3:  # the rows beyond a plane's ends belong to the next plane
            overrun += 1
        wide[0][0] += 2 * max(reach[0]) + overrun
        wide[0][1] += overrun + 1
        return tuple((low, high) for low, high in wide)


def _along_rows(points: int, low: int, high: int) -> list[int]:
    """The padding that makes rows of whole vectors, which do not compete for the cache."""
    spare = -(low + points + high) % _LANES
    while _is_awkward(low + points + high + spare):
        spare += _LANES
    # Where the first point lies late in a vector, it is better moved to the next one.
    gap = -low % (_LANES // 2)
    shift = gap if gap <= min(low, spare) else 0
    return [low + shift, high + spare - shift]


def _is_awkward(length: int) -> bool:
    """Whether rows of this length would share sets of the cache, or seem to overlap.

    A core compares addresses within their pages. If rows are just short of whole pages, a load from
    the next row seems to need what was stored a moment ago, and waits.
    """
    return length % (_PAGE // 4) == 0 or (length + _LANES) % _PAGE == 0


def _rows_between_planes(rows: int, length: int, span: int) -> int:
    """The spare rows that best spread over the cache the planes which a stencil spans."""

    def distances(spare: int) -> list[float]:
        starts = (n * (rows + spare) * length for n in range(1, span + 1))
        return sorted(abs(math.remainder(start, _PAGE)) for start in starts)

    return max(range(min(rows // _ROWS_FOR_A_SPARE_ONE, _MOST_SPARE_ROWS) + 1), key=distances)
