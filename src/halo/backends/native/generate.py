"""Writes a sweep as a C file: a pair of functions for each pass, and a table that drives them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import resources

import numpy as np

from ...kernel.reach import read_reaches
from ...kernel.sweep import Fill, Kernel, Pass, Sweep
from .memory import Memory
from .passes import fill_functions, kernel_functions
from .points import points_loop
from .statements import block
from .streams import Streams
from .wavefront import Swap, plan_front, without_renames

_SHARED_FILES = ("vectors.c", "functions.c", "wavefront.c", "entry.c", "handler.c")
_SIGNATURE = "(real *const *arrays, real *scratch"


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
    front = plan_front(passes, every_swap, row_bytes, all(map(_can_tile, passes)))

    functions, table, scratch = [], [], 0
    for n, each in enumerate(passes):
        memory = Memory(shape, lanes, {name: f"a{k}" for name, k in numbers.items()})
        if isinstance(each, Fill):
            prepare, run = fill_functions(each, memory)
        elif isinstance(each, Kernel):
            prepare, run = kernel_functions(Streams(each, lanes), memory)
        else:
            prepare, run = [], points_loop(each, numbers)
        functions += block(f"static void prepare{n}{_SIGNATURE})", prepare)
        box = "const long *const from = box.from, *const to = box.to;"
        functions += block(f"static void run{n}{_SIGNATURE}, const Box box)", [box, *run])
        view = sum(map(bool, swaps[:n]))
        lags = _listed(along.passes[n] for along in front.lags)
        table.append(f"{{prepare{n}, run{n}, {lags}, {scratch}, {view}}},")
        scratch += memory.scratch

    views = [list(numbers.values())]
    for own in filter(None, swaps):
        views.append(order := list(views[-1]))
        for a, b in own:
            order[numbers[a]], order[numbers[b]] = order[numbers[b]], order[numbers[a]]

    constants = {
        "AXES": len(shape),
        "ARRAYS": len(numbers),
        "OUTPUTS": len(sweep.written),
        "PASSES": len(passes),
        "REPEATS": sweep.repeats,
        "BACKWARDS": int(sweep.backwards),
        "VIEWS": len(views),
        "BAND": front.band,
        "TILE": front.tile,
    }
    zeroed = (int(name in sweep.lists or name not in sweep.stacked) for name in numbers)
    files = resources.files(__package__)
    text = [
        f"#define SINGLE {int(dtype == np.float32)}",
        f"#define LANES {lanes}",
        f"enum {_listed(f'{name} = {value}' for name, value in constants.items())};",
        f"static const long SCRATCH = {scratch}, ELEMENTS[] = {_listed(sizes)};",
        f"static const long LAG[] = {_listed(along.per_repeat for along in front.lags)};",
        f"static const char STACKED[] = {_listed(int(n in sweep.stacked) for n in numbers)};",
        f"static const char ZEROED[] = {_listed(zeroed)};",
        f"static const int VIEW[][ARRAYS] = {_listed(map(_listed, views))};",
        *(files.joinpath(name).read_text() for name in _SHARED_FILES),
        *functions,
        *block("static const Pass PASS[PASSES] =", table),
    ]
    return CFile("\n".join(text) + ";\n", scratch * sweep.repeats)


def _in_place(one: Pass, sweep: Sweep) -> tuple[Pass, list[Swap]]:
    # Arrays must end where they began, and that is free only if they swap twice.
    if isinstance(one, Kernel) and sweep.repeats > 1:
        return without_renames(one, sweep.stacked)
    return one, []


def _can_tile(one: Pass) -> bool:
    """Tiles change the order of the rows, on which reading an array beside its update relies."""
    reaches = read_reaches(one.roots, len(one.shape))
    updated = [reaches[name] for name in one.written if name in reaches]
    return isinstance(one, Fill) or not any(any(o[:-1]) for each in updated for o in each.offsets)


def _listed(items: Iterable[object]) -> str:
    return f"{{{', '.join(map(str, items))}}}"
