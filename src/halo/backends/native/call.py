"""Calls a compiled kernel from a JAX program."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ...kernel.graph import Kernel, read, reads
from ...kernel.simplify import fuse_multiply_adds, simplify
from .. import xla
from . import compiler
from .generate import generate
from .primitive import call_in_place, register
from .schedule import Schedule


def run(kernel: Kernel, values: Mapping[str, Array]) -> dict[str, Array]:
    """As the XLA back end's `run`, but in place."""
    dtype = np.dtype(values[kernel.outputs[0][0]].dtype)
    names, call = _compile(kernel, dtype, compiler.vector_bytes() // dtype.itemsize)
    results = call(*(values[name] for name in names))
    return {name: result for (name, _), result in zip(kernel.outputs, results, strict=True)}


def check_compiler() -> None:
    """Raise CompilerError unless a kernel can be compiled and loaded."""
    probe = Kernel((("a", read("a", [0]) + 1),), (1,), (0,), (1,))
    schedule = Schedule(probe, compiler.vector_bytes() // 4)
    compiler.load(generate(schedule, np.dtype(np.float32)).text)


@functools.lru_cache(maxsize=256)
def _compile(
    kernel: Kernel, dtype: np.dtype[np.floating], lanes: int
) -> tuple[tuple[str, ...], Callable[..., Sequence[Array]]]:
    tuned = fuse_multiply_adds(simplify(kernel))
    # Whole vectors overrun a tight array, which then costs a padded copy. A model's have room.
    slice_size = math.prod(kernel.shape[1:])
    low, high = (-(-n // slice_size) for n in Schedule(tuned, lanes).overrun)
    roomy = replace(
        tuned,
        shape=(low + kernel.shape[0] + high, *kernel.shape[1:]),
        start=(low + kernel.start[0], *kernel.start[1:]),
    )
    source = generate(Schedule(roomy, lanes), dtype)
    target, count = register(source.text), len(kernel.outputs)
    uniform = {name for name, node in reads(kernel.roots).items() if 0 not in node.axes}
    padding = [(low, high), *[(0, 0)] * (len(kernel.shape) - 1)]

    @jax.custom_jvp
    def call(*arguments: Array) -> list[Array]:
        padded = [
            jnp.pad(array, padding) if (low or high) and name not in uniform else array
            for name, array in zip(source.arguments, arguments, strict=True)
        ]
        results = call_in_place(target, padded, count, source.scratch)
        return [result[low : low + kernel.shape[0]] for result in results]

    def on_xla(*arguments: Array) -> list[Array]:
        return list(xla.run(kernel, dict(zip(source.arguments, arguments, strict=True))).values())

    def tangents(primals: Any, directions: Any) -> Any:
        moving = [n for n, each in enumerate(directions) if isinstance(each, Array)]

        def of_moving(*values: Array) -> list[Array]:
            given = dict(enumerate(primals)) | dict(zip(moving, values, strict=True))
            return on_xla(*given.values())

        picked = ([each[n] for n in moving] for each in (primals, directions))
        return call(*primals), jax.jvp(of_moving, *picked)[1]

    call.defjvp(tangents, symbolic_zeros=True)
    return source.arguments, call
