"""Makes a back end's kernels differentiable: a kernel's tangent and its adjoint are kernels too."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from ...jax_support.batched import batched_like
from ...jax_support.linear import linear_map
from ...kernel.derivatives import adjoint_kernel, tangent_kernel, unused_names
from ...kernel.graph import Quantity
from ...kernel.sweep import Kernel, Sweep, sweep_of
from .boxes import Box
from .room import with_room
from .trimming import is_trimmed, trimmed, untrimmed

Arrays = dict[str, Array]
RunKernel = Callable[[Kernel, Mapping[str, Array], Box], Arrays]


def differentiable(plain: RunKernel) -> RunKernel:
    """`plain`, which needs no derivatives of its own, with derivatives of any order."""

    def run(kernel: Kernel, values: Mapping[str, Array], box: Box) -> Arrays:
        clipped = box.clipped

        @jax.custom_jvp
        def call(values: Arrays, ranges: Array) -> Arrays:
            return batched_like(plain(kernel, values, Box(ranges, clipped)), (values, ranges))

        def rule(primals: Any, directions: Any) -> tuple[Arrays, Arrays]:
            values, ranges = primals
            changes = {n: d for n, d in directions[0].items() if isinstance(d, Array)}
            whole, changes = _untrimmed(kernel, values), _untrimmed(kernel, changes)
            slopes = _tangents(run, kernel, whole, changes, Box(ranges, clipped))
            slopes |= {
                n: trimmed(kernel, d) for n, d in slopes.items() if is_trimmed(kernel, values[n])
            }
            return call(values, ranges), slopes

        call.defjvp(rule, symbolic_zeros=True)
        return call({name: values[name] for name in sweep_of(kernel).arguments}, box.ranges)

    return run


def _untrimmed(kernel: Kernel, arrays: Arrays) -> Arrays:
    return {n: untrimmed(kernel, a) if is_trimmed(kernel, a) else a for n, a in arrays.items()}


def _tangents(run: RunKernel, kernel: Kernel, values: Arrays, changes: Arrays, box: Box) -> Arrays:
    """The outputs' tangents, as a linear map of `changes` whose transpose is the adjoint kernel."""
    outputs, names, clipped = kernel.written, list(values), box.clipped
    changes = {name: jnp.zeros_like(values[name]) for name in outputs} | changes
    moving = unused_names(changes, values)
    shapes = {name: values[name].shape for name in moving}
    axes_of = sweep_of(kernel).arguments
    slopes_of = {name: Quantity(label, axes_of[name]) for name, label in moving.items()}

    def forward(fixed: Sequence[Array], linear: Sequence[Array]) -> list[Array]:
        given = dict(zip([*names, *moving.values()], [*fixed[1:], *linear], strict=True))
        results = run(tangent_kernel(kernel, slopes_of), given, Box(fixed[0], clipped))
        return [results[moving[name]] for name in outputs]

    def backward(fixed: Sequence[Array], seeds: Sequence[Array]) -> list[Array]:
        given = dict(zip(names, fixed[1:], strict=True))
        dtype, inside = seeds[0].dtype, Box(fixed[0], clipped)
        given |= {name: jnp.zeros(kernel.shape, dtype) for name in moving.values()}
        given |= {moving[name]: seed for name, seed in zip(outputs, seeds, strict=True)}
        masks = unused_names(
            [f"inside the box along {axis}" for axis in range(len(kernel.shape))], given
        )
        for axis, name in enumerate(masks.values()):
            given[name] = inside.mask(axis, 0, kernel.shape[axis]).astype(dtype)
        adjoint = adjoint_kernel(kernel, slopes_of, list(masks.values()))
        results = given | _with_room(run, adjoint, given)
        return [summed_to(results[moving[name]], shapes[name]) for name in moving]

    fixed, like = [box.ranges, *values.values()], [values[name] for name in outputs]
    slopes = linear_map(forward, backward, fixed, list(changes.values()), like)
    return dict(zip(outputs, slopes, strict=True))


def _with_room(run: RunKernel, kernel: Kernel, values: Arrays) -> Arrays:
    """Runs a kernel that may read beyond its arrays, by padding them if it does."""

    def run_roomy(roomy: Sweep, values: Mapping[str, Array], boxes: Array) -> Arrays:
        (wider,) = roomy.passes
        assert isinstance(wider, Kernel)
        return run(wider, values, Box(boxes[0, 0], frozenset()))

    sweep = sweep_of(kernel)
    return with_room(run_roomy, sweep, values, jnp.asarray(sweep.whole_boxes))


def summed_to(array: Array, shape: tuple[int, ...]) -> Array:
    """The cotangent of a value of this shape, from that of its copy at each point."""
    if not shape:
        return array.sum(0).sum()  # whole rows first, which vectorises
    return array.sum([axis for axis, length in enumerate(shape) if length == 1], keepdims=True)
