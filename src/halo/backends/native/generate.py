"""Writes a sweep as a C file: a pair of functions for each pass, and a table that drives them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import resources

import numpy as np

from ...kernel.graph import in_order
from ...kernel.sweep import Fill, Kernel, Pass, Sweep
from .caches import has_huge_pages_on_request
from .lags import Swap
from .memory import Memory
from .passes import fill_functions, kernel_functions
from .points import points_loop
from .statements import block, literal
from .streams import Streams
from .wavefront import plan_front, without_renames

_SHARED_FILES = (
    "vectors.c",
    "functions.c",
    "entry.c",
    "pool.h",
    "wavefront.c",
    "legs.c",
    "pages.c",
    "handler.c",
)
_SIGNATURE = "(real *const *arrays, real *scratch"
_LARGE_ARRAY_BYTES = 2**22
_VECTORS_FOR_A_THREAD = 250_000  # operations on vectors, which take some 30 microseconds


@dataclass(frozen=True)
class CFile:
    text: str
    scratch: int
    """Elements of scratch memory that a call needs."""


def generate(sweep: Sweep, dtype: np.dtype[np.floating], lanes: int) -> CFile:
    """The call takes the sweep's arguments, its boxes and the number of repeats."""
    shape, numbers = sweep.shape, {name: n for n, name in enumerate(sweep.arguments)}
    passes, swaps = zip(*(_in_place(each, sweep) for each in sweep.passes), strict=True)
    sizes = [math.prod(sweep.shape_in_repeat(name)) for name in sweep.arguments]
    row_bytes = shape[-1] * dtype.itemsize * sizes.count(math.prod(shape))
    every_swap = [swap for own in swaps for swap in own]
    front = plan_front(passes, every_swap, sweep.repeats, row_bytes, lanes)

    functions: dict[tuple[str, ...], int] = {}  # most fills differ only in their arguments
    table, scratch = [], 0
    for n, each in enumerate(passes):
        own = list(replace(sweep, passes=(each,)).arguments)
        memory = Memory(shape, lanes, {name: f"a{k}" for k, name in enumerate(own)})
        pair = [functions.setdefault(text, len(functions)) for text in _functions(each, memory)]
        entry = (
            *(f"f{number}" for number in pair),
            _listed(along.passes[n] for along in front.lags),
            scratch,
            sum(map(bool, swaps[:n])),  # its view
            len(own),
            f"(const int[]){_listed(numbers[name] for name in own)}",
            f"(real[]){_listed(map(literal, memory.constants or [0.0]))}",
        )
        table.append(f"{_listed(entry)},")
        scratch += memory.scratch

    views = _views(numbers, swaps)
    constants = {
        "AXES": len(shape),
        "ARRAYS": len(numbers),
        "OUTPUTS": len(sweep.written),
        "PASSES": len(passes),
        "REPEATS": sweep.repeats,
        "BACKWARDS": int(sweep.backwards),
        "VIEWS": len(views),
        "LAYERS": shape[0] + max(front.lags[0].passes),
        "BAND": front.band,
        "DEPTH": front.depth,
        "CLEARANCE": front.clearance,
        "TILES": front.tiles,
        "MOST_TILES": front.most_tiles,
        "TILED_FROM": front.tiled.start,
        "TILED_ROWS": len(front.tiled),
    }
    zeroed = (int(name in sweep.lists or name not in sweep.stacked) for name in numbers)
    is_large_volume = len(shape) == 3 and math.prod(shape) * dtype.itemsize >= _LARGE_ARRAY_BYTES
    files = resources.files(__package__)
    text = [
        f"#define SINGLE {int(dtype == np.float32)}",
        f"#define LANES {lanes}",
        f"#define HUGE_PAGES {int(is_large_volume and has_huge_pages_on_request())}",
        f"enum {_listed(f'{name} = {value}' for name, value in constants.items())};",
        f"static const long SCRATCH = {scratch}, ELEMENTS[] = {_listed(sizes)};",
        f"static const double THREADS_WORTH = {_threads_worth(sweep, lanes)};",
        f"static const long LAG[] = {_listed(along.per_repeat for along in front.lags)};",
        f"static const char STACKED[] = {_listed(int(n in sweep.stacked) for n in numbers)};",
        f"static const char ZEROED[] = {_listed(zeroed)};",
        f"static const int VIEW[][ARRAYS] = {_listed(map(_listed, views))};",
        *(files.joinpath(name).read_text() for name in _SHARED_FILES),
        *(f"static void f{n}" + "\n".join(lines) for lines, n in functions.items()),
        *block("static const Pass PASS[PASSES] =", table),
    ]
    return CFile("\n".join(text) + ";\n", scratch * front.depth)


def _functions(one: Pass, memory: Memory) -> list[tuple[str, ...]]:
    """The lines of a pass's `prepare` and of its `run`, without their names."""
    if isinstance(one, Fill):
        prepare, run = fill_functions(one, memory)
    elif isinstance(one, Kernel):
        prepare, run = kernel_functions(Streams(one, memory.lanes), memory)
    else:
        prepare, run = [], points_loop(one, {name: n for n, name in enumerate(memory.arrays)})
    # Local ranges, which the compiler need not read again after each store.
    ranges = [
        f"const long {end}[] = {_listed(f'box->{end}[{axis}]' for axis in range(len(one.shape)))};"
        for end in ("from", "to")
    ]
    return [
        tuple(block(f"{_SIGNATURE})", prepare)),
        tuple(block(f"{_SIGNATURE}, const Box *box)", ranges + run)),
    ]


def _views(numbers: Mapping[str, int], swaps: Iterable[Sequence[Swap]]) -> list[list[int]]:
    """The order of the arrays at first, and after each pass that swaps some."""
    views = [list(numbers.values())]
    for own in filter(None, swaps):
        views.append(order := list(views[-1]))
        for a, b in own:
            order[numbers[a]], order[numbers[b]] = order[numbers[b]], order[numbers[a]]
    return views


def _in_place(one: Pass, sweep: Sweep) -> tuple[Pass, list[Swap]]:
    # Arrays must end where they began, and that is free only if they swap twice.
    if isinstance(one, Kernel) and sweep.repeats > 1:
        return without_renames(one, sweep.stacked)
    return one, []


def _threads_worth(sweep: Sweep, lanes: int) -> float:
    """How many threads one repeat has enough work for."""
    vectors = 0
    for each in sweep.passes:
        if isinstance(each, Kernel):
            nodes = sum(len(node.axes) == len(each.shape) for node in in_order(each.roots))
            vectors += nodes * math.prod(each.size) // lanes
    return vectors / _VECTORS_FOR_A_THREAD


def _listed(items: Iterable[object]) -> str:
    return f"{{{', '.join(map(str, items))}}}"
