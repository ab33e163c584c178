"""Calls a compiled kernel from a JAX program."""

from __future__ import annotations

import ctypes
import functools
import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array

from ...kernel.graph import Kernel, Node, apply, in_order, read, shift
from .. import xla
from . import compiler
from .generate import generate

_libraries: dict[str, ctypes.CDLL] = {}  # XLA holds pointers into them


def run(kernel: Kernel, values: Mapping[str, Array]) -> dict[str, Array]:
    """As the XLA back end's `run`, but in place."""
    names, call = _compile(kernel, np.dtype(values[kernel.outputs[0][0]].dtype))
    results = call(*(values[name] for name in names))
    return {name: result for (name, _), result in zip(kernel.outputs, results, strict=True)}


def check_compiler() -> None:
    """Raise CompilerError unless a kernel can be compiled and loaded."""
    probe = Kernel((("a", read("a", [0, 1]) + 1),), (1, 1), (0, 0), (1, 1))
    compiler.load(generate(probe, np.dtype(np.float32)).text)


@functools.lru_cache(maxsize=256)
def _compile(
    kernel: Kernel, dtype: np.dtype[np.floating]
) -> tuple[tuple[str, ...], Callable[..., Sequence[Array]]]:
    source = generate(_as_one_row(kernel) if len(kernel.shape) == 1 else kernel, dtype)
    target = f"halo_{hashlib.sha256(source.text.encode()).hexdigest()[:32]}"
    if target not in _libraries:
        _libraries[target] = compiler.load(source.text)
        handler = jax.ffi.pycapsule(_libraries[target].halo_kernel)
        jax.ffi.register_ffi_target(target, handler, platform="cpu")
    count = len(kernel.outputs)
    shapes = [*[kernel.shape] * count, (source.scratch + 1,)]
    compiled = jax.ffi.ffi_call(
        target,
        [jax.ShapeDtypeStruct(shape, dtype) for shape in shapes],
        input_output_aliases={n: n for n in range(count)},
        vmap_method="broadcast_all",
    )

    @jax.custom_jvp
    def call(*arguments: Array) -> list[Array]:
        return list(compiled(*arguments)[:count])

    def on_xla(*arguments: Array) -> list[Array]:
        return list(xla.run(kernel, dict(zip(source.arguments, arguments, strict=True))).values())

    @call.defjvp
    def _(primals: Any, tangents: Any) -> Any:
        return call(*primals), jax.jvp(on_xla, primals, tangents)[1]

    return source.arguments, call


def _as_one_row(kernel: Kernel) -> Kernel:
    """The generator needs an outer axis to pass along, and an inner one to vectorise."""
    lifted: dict[Node, Node] = {}
    for node in in_order(kernel.roots):
        operands = [lifted[operand] for operand in node.operands]
        if node.kind == "shift":
            lifted[node] = shift(operands[0], (0, *node.detail))
        elif node.kind == "read" and node.axes:
            lifted[node] = read(node.detail, [0, 1])
        else:
            lifted[node] = apply(node.kind, *operands) if operands else node
    outputs = tuple((name, lifted[node]) for name, node in kernel.outputs)
    return Kernel(outputs, (1, *kernel.shape), (0, *kernel.start), (1, *kernel.size))
