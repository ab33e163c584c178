"""A call into compiled C that updates its first arguments in place.

`jax.ffi.ffi_call` fixes its operands' layouts, and XLA then copies every aliased operand that a
ghost was written to. Left free, the layouts on a CPU are row-major anyway.
"""

from __future__ import annotations

import ctypes
import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from . import compiler

Function = Callable[..., list[Array]]
Shapes = tuple[tuple[int, ...], ...]

_libraries: dict[str, ctypes.CDLL] = {}  # XLA holds pointers into them
_kernel = Primitive("halo_kernel")
_kernel.multiple_results = True


def register(source: str) -> str:
    """Compile a file that defines `halo_kernel`, and return the name by which to call it."""
    target = f"halo_{hashlib.sha256(source.encode()).hexdigest()[:32]}"
    if target not in _libraries:
        _libraries[target] = compiler.load(source)
        handler = jax.ffi.pycapsule(_libraries[target].halo_kernel)
        jax.ffi.register_ffi_target(target, handler, platform="cpu")
    return target


def call_in_place(
    target: str,
    arguments: Sequence[Array],
    shapes: Sequence[tuple[int, ...]],
    scratch: int,
    differentiable_form: Function,
    takes_batches: bool = True,
) -> Sequence[Array]:
    """The first arguments, updated. The call also gets `scratch` elements to work in.

    They have these `shapes`, but for a single zero, which stands for a new array.

    `differentiable_form` computes the same in a way that has derivatives. A custom_jvp would not
    do: reverse mode through a scan drops its rule, which a second derivative needs. That form
    serves under vmap too, unless the C function `takes_batches` along a first dimension.
    """
    results = _kernel.bind(
        *arguments,
        target=target,
        shapes=tuple(shapes),
        scratch=scratch,
        differentiable_form=differentiable_form,
        takes_batches=takes_batches,
    )
    return results[:-1]


def _eagerly(*arguments: Array, **settings: Any) -> Any:
    with jax.disable_jit(False):
        return jax.jit(lambda *arrays: _kernel.bind(*arrays, **settings))(*arguments)


def _results(*arguments: Any, shapes: Shapes, scratch: int, **_: Any) -> list[Any]:
    outputs = [each.update(shape=shape) for each, shape in zip(arguments, shapes, strict=False)]
    return [*outputs, jax.core.ShapedArray((scratch + 1,), arguments[0].dtype)]


def _lower(context: Any, *operands: Any, target: str, shapes: Shapes, **_: Any) -> Any:
    updated = [n for n, shape in enumerate(shapes) if context.avals_in[n].shape == shape]
    return jax.ffi.ffi_lowering(
        target,
        skip_ffi_layout_processing=True,
        operand_output_aliases={n: n for n in updated},
    )(context, *operands)


def _tangents(
    arguments: Sequence[Array],
    changes: Sequence[Any],
    *,
    differentiable_form: Function,
    **settings: Any,
) -> Any:
    def of_moving(moved: dict[int, Array]) -> list[Array]:
        return differentiable_form(*(dict(enumerate(arguments)) | moved).values())

    moving = {n: each for n, each in enumerate(changes) if type(each) is not ad.Zero}
    results, slopes = jax.jvp(of_moving, [{n: arguments[n] for n in moving}], [moving])
    scratch = _unused_scratch(arguments, settings["scratch"])
    return [*results, scratch], [*slopes, ad.Zero(jax.typeof(scratch))]


def _unused_scratch(arguments: Sequence[Array], elements: int) -> Array:
    return jnp.zeros(elements + 1, arguments[0].dtype)


def _batch(
    mapped: Any, arguments: Sequence[Array], axes: Sequence[int | None], **settings: Any
) -> Any:
    if all(axis is None for axis in axes):
        return _kernel.bind(*arguments, **settings), [None] * (len(settings["shapes"]) + 1)
    result_axes = [*[0] * len(settings["shapes"]), None]
    if not settings["takes_batches"]:
        # The form may ask which block it is, and the serial transport knows that by the name.
        form = jax.vmap(settings["differentiable_form"], tuple(axes), axis_name=mapped.name)
        return [*form(*arguments), _unused_scratch(arguments, settings["scratch"])], result_axes
    size = mapped.size
    stacked = [
        jnp.broadcast_to(a, (size, *a.shape)) if axis is None else jnp.moveaxis(a, axis, 0)
        for a, axis in zip(arguments, axes, strict=True)
    ]
    settings["differentiable_form"] = jax.vmap(settings["differentiable_form"])
    settings["shapes"] = tuple((size, *shape) for shape in settings["shapes"])
    return _kernel.bind(*stacked, **settings), result_axes


_kernel.def_impl(_eagerly)
_kernel.def_abstract_eval(_results)
mlir.register_lowering(_kernel, _lower, platform="cpu")
ad.primitive_jvps[_kernel] = _tangents
batching.fancy_primitive_batchers[_kernel] = _batch
