"""Writes a kernel's main loop, which goes over the rows of a box."""

from __future__ import annotations

from .memory import Memory
from .rings import Rings
from .statements import block
from .streams import Streams
from .turn import Turn

_MOST_STATEMENTS_TO_PAIR = 32  # two rows of a larger kernel would not fit the registers


def row_loop(streams: Streams, memory: Memory) -> list[str]:
    rings = Rings(streams, memory)
    single = Turn(streams, memory, rings, rows=1)
    turn = single.lines()
    # A light kernel waits for the cache, and the first row of a pair needs no trip to the rings.
    if streams.can_pair_rows and rings.nodes and single.size <= _MOST_STATEMENTS_TO_PAIR:
        pair = [*Turn(streams, memory, rings, rows=2).lines(), "i0++;"]
        turn = block("if (i0 >= from[0] && i0 + 1 < to[0])", pair) + block("else", turn)
    return rings.declarations + _over_rows(streams, turn)


def _over_rows(streams: Streams, turn: list[str]) -> list[str]:
    """The loops over the box, widened by the lags. Outside the box they store nothing."""
    shape, low, high = streams.kernel.shape, streams.lags.low, streams.lags.high
    last = len(shape) - 1
    inside = [f"i{axis} >= from[{axis}] && i{axis} < to[{axis}]" for axis in range(last)]
    row = ["0", "i0", f"i0 * {shape[-2] if last else 0} + i1"][last]
    lines = [
        f"const long row = {row};",
        f"const long left = from[{last}];",
        f"const long right = {' && '.join(inside) or 1} ? to[{last}] : left;",
        f"const long begin = (left + {low[last]}) & -LANES, end = to[{last}] + {high[last]};",
        *turn,
    ]
    if last == 2:  # Rows beyond a plane's end are the next one's first: visit them once.
        end = f"least(to[1] + {high[1]}, from[1] + {low[1] + shape[1]})"
        lines = block(f"for (long i1 = from[1] + {low[1]}; i1 < {end}; i1++)", lines)
    if last:
        first = f"from[0] + (box->is_first ? {low[0]} : 0)"
        lines = block(f"for (long i0 = {first}; i0 < to[0]; i0++)", lines)
    return lines
