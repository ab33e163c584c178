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
    outputs: int,
    scratch: int,
    differentiable_form: Function,
) -> Sequence[Array]:
    """The first `outputs` arguments, updated. The call also gets `scratch` elements to work in.

    `differentiable_form` computes the same in a way that has derivatives. A custom_jvp would not
    do: reverse mode through a scan drops its rule, which a second derivative needs.
    """
    results = _kernel.bind(
        *arguments,
        target=target,
        outputs=outputs,
        scratch=scratch,
        differentiable_form=differentiable_form,
    )
    return results[:outputs]


def _eagerly(*arguments: Array, **settings: Any) -> Any:
    with jax.disable_jit(False):
        return jax.jit(lambda *arrays: _kernel.bind(*arrays, **settings))(*arguments)


def _results(*arguments: Any, outputs: int, scratch: int, **_: Any) -> list[Any]:
    return [*arguments[:outputs], jax.core.ShapedArray((scratch + 1,), arguments[0].dtype)]


def _lower(context: Any, *operands: Any, target: str, outputs: int, **_: Any) -> Any:
    return jax.ffi.ffi_lowering(
        target,
        skip_ffi_layout_processing=True,
        operand_output_aliases={n: n for n in range(outputs)},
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
    scratch = _results(*arguments, **settings)[-1]
    return [*results, jnp.zeros(scratch.shape, scratch.dtype)], [*slopes, ad.Zero(scratch)]


def _batch(arguments: Sequence[Array], axes: Sequence[int | None], **settings: Any) -> Any:
    pairs = list(zip(arguments, axes, strict=True))
    size = next(array.shape[axis] for array, axis in pairs if axis is not None)
    stacked = [
        jnp.broadcast_to(a, (size, *a.shape)) if axis is None else jnp.moveaxis(a, axis, 0)
        for a, axis in pairs
    ]
    settings["differentiable_form"] = jax.vmap(settings["differentiable_form"])
    return _kernel.bind(*stacked, **settings), [*[0] * settings["outputs"], None]


_kernel.def_impl(_eagerly)
_kernel.def_abstract_eval(_results)
mlir.register_lowering(_kernel, _lower, platform="cpu")
ad.primitive_jvps[_kernel] = _tangents
batching.primitive_batchers[_kernel] = _batch
