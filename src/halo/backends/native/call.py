"""Calls a compiled sweep from a JAX program."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ...kernel.graph import Quantity, read, with_formulas
from ...kernel.simplify import simplify
from ...kernel.sweep import Kernel, Pass, Sweep, in_wider_arrays, sweep_of
from ..passes.boxes import Box
from ..passes.derivatives import Arrays, differentiable
from ..passes.room import run_padded
from ..passes.stepwise import run_stepwise
from ..passes.sweep_derivatives import has_sweep_derivatives, run_differentiably
from . import compiler
from .generate import generate
from .multiply_adds import fuse_multiply_adds
from .primitive import call_in_place, register
from .streams import Streams
from .toolchain import vector_bytes


def run_sweep(
    sweep: Sweep, values: Mapping[str, Array], boxes: ArrayLike, repeats: ArrayLike
) -> Arrays:
    dtype = np.dtype(values[sweep.written[0]].dtype)
    call = _compile(sweep, dtype, vector_bytes() // dtype.itemsize)
    return call(values, jnp.asarray(boxes, jnp.int32), jnp.asarray(repeats, jnp.int32))


@differentiable
def _run_kernel(kernel: Kernel, values: Mapping[str, Array], box: Box) -> Arrays:
    return run_sweep(sweep_of(kernel), values, box.ranges[None, None], 1)


def check_compiler() -> None:
    """Raise CompilerError unless a kernel can be compiled and loaded."""
    probe = sweep_of(Kernel((("a", read(Quantity("a", frozenset({0}))) + 1),), (1,), (0,), (1,)))
    compiler.load(generate(probe, np.dtype(np.float32), vector_bytes() // 4).text)


def _prepared(kernel: Kernel) -> Kernel:
    """The kernel in the primitives that have C of their own."""
    kernel = simplify(kernel)
    outputs = tuple((name, with_formulas(node)) for name, node in kernel.outputs)
    return fuse_multiply_adds(replace(kernel, outputs=outputs))


@functools.lru_cache(maxsize=256)
def _compile(sweep: Sweep, dtype: np.dtype[np.floating], lanes: int) -> Callable[..., Arrays]:
    passes = tuple(_prepared(p) if isinstance(p, Kernel) else p for p in sweep.passes)
    # Whole vectors overrun a tight array, which then costs a padded copy. A model's have room.
    low, high = ((layers, *[0] * (len(sweep.shape) - 1)) for layers in _missing_room(passes, lanes))
    tuned = in_wider_arrays(replace(sweep, passes=passes), low, high)
    plain = in_wider_arrays(sweep, low, high)
    source = generate(tuned, dtype, lanes)
    target = register(source.text)
    shapes = {name: tuned.shape_of(name) for name in tuned.written}

    def differentiable_form(*arguments: Array) -> list[Array]:
        *arrays, boxes, repeats = arguments
        values = dict(zip(tuned.arguments, arrays, strict=True))
        if has_sweep_derivatives(plain):
            results = run_differentiably(run_sweep, plain, values, boxes, repeats)
        else:
            values |= {name: jnp.broadcast_to(values[name], each) for name, each in shapes.items()}
            results = run_stepwise(_run_kernel, plain, values, boxes, repeats)
        return [results[name] for name in shapes]

    def call(values: Mapping[str, Array], boxes: Array, repeats: Array) -> Arrays:
        def in_place(values: Mapping[str, Array], boxes: Array) -> Arrays:
            arrays = [_as_wide_as(dtype, values[name]) for name in tuned.arguments]
            results = call_in_place(
                target,
                [*arrays, boxes, repeats],
                list(shapes.values()),
                source.scratch,
                differentiable_form,
            )
            return dict(zip(shapes, results, strict=True))

        return run_padded(in_place, sweep, values, boxes, low, high)

    return call


def _as_wide_as(dtype: np.dtype[np.floating], array: Array) -> Array:
    """The C counts all its arguments in elements of one size, those that hold indices too."""
    is_whole = jnp.issubdtype(array.dtype, jnp.integer)
    return array.astype(f"int{8 * dtype.itemsize}") if is_whole else array


def _missing_room(passes: Sequence[Pass], lanes: int) -> tuple[int, int]:
    """In layers of the first axis, before the arrays and after them."""
    overruns = [Streams(each, lanes).overrun for each in passes if isinstance(each, Kernel)]
    layer = math.prod(passes[0].shape[1:])
    low, high = (-(-max(side) // layer) for side in zip((0, 0), *overruns, strict=True))
    if len(passes[0].shape) == 1:  # or the vectors would move, and overrun further
        low += -low % lanes
    return low, high
