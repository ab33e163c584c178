"""Runs a user's function on every block, and sorts its results into per-block and shared."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.experimental.xla_metadata import set_xla_metadata

from ..errors import InputError
from ..jax_support.identity import identity_primitive
from ..jax_support.tracing import awaited
from ..parallel.transport import Reduction, Transport
from .varying import SHARED, VARIES, varying_results

# JAX's own kind of context: a jitted helper that is called inside and outside is traced twice.
_tracing_a_block = jax.make_user_context("")
_MARK = "halo_spmd"


def _refuse_inside(cotangent: Array) -> Array:
    if _tracing_a_block.value:
        raise InputError(
            "inside spmd, the gradient of a sum, min or max would count once for each block",
            "Take it outside, as in jax.grad(domain.spmd(loss)).",
        )
    return cotangent


_shared_p = identity_primitive(SHARED, transposed=_refuse_inside)
_varies_p = identity_primitive(VARIES)


class MarkingTransport:
    """A transport that leaves marks in the trace where a value starts or ceases to vary."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def rank(self) -> Array:
        return _varies_p.bind(self._transport.rank())

    def allreduce(self, value: Array, reduction: Reduction) -> Array:
        return _shared_p.bind(self._transport.allreduce(value, reduction))


def enclosing_split() -> str:
    """The split that the spmd around the caller runs on. Empty if there is none."""
    if _tracing_a_block.value:
        return _tracing_a_block.value
    # JAX runs a custom derivative rule later, with the metadata of the call that it belongs to.
    (probe,) = jax.make_jaxpr(_one_operation)().eqns
    return (probe.ctx.xla_metadata or {}).get(_MARK, "")


def _one_operation() -> Array:
    return jax.lax.iota(np.int32, 1)


class Mapper:
    def __init__(self, transport: Transport, block_shape: tuple[int, ...], split: str) -> None:
        self._transport, self._block, self._ndim = transport, block_shape, len(block_shape)
        self.split = split

    @functools.cached_property
    def outer_shape(self) -> tuple[int, ...]:
        blank = self._transport.map(lambda *_: (jnp.zeros(self._block, bool), None))
        return jax.eval_shape(blank, None, None)[0].shape

    def require_scattered(self, what: str, array: Any) -> None:
        if np.shape(array)[-self._ndim :] != self.outer_shape:
            raise InputError(
                f"{what} has shape {np.shape(array)}, and a scattered array's ends in "
                f"{self.outer_shape}",
                "Pass what domain.scatter or a step returns. Shared values go in later arguments.",
            )

    def spmd(self, function: Callable[..., Any]) -> Callable[..., Any]:
        compiled = jax.jit(functools.partial(self._call, function), static_argnums=0)

        def on_every_block(*arguments: Any, **keywords: Any) -> Any:
            if keywords and not arguments:  # the first argument is per block by name too
                bound = inspect.signature(function).bind(**keywords)
                arguments, keywords = bound.args, bound.kwargs
            first = jax.tree.leaves_with_path(arguments[:1] and arguments[0])
            for path, leaf in first:
                if np.ndim(leaf):
                    self.require_scattered(f"the first argument{jax.tree_util.keystr(path)}", leaf)
            leaves, tree = jax.tree.flatten((arguments, keywords))
            per_block = {n: leaf for n, (_, leaf) in enumerate(first) if np.ndim(leaf)}
            others = {n: leaf for n, leaf in enumerate(leaves) if n not in per_block}
            # Counts, flags and names stay Python values, as a loop or a branch may need them.
            shared = {n: leaf for n, leaf in others.items() if _is_data(leaf)}
            fixed = tuple((n, type(leaf), leaf) for n, leaf in others.items() if n not in shared)
            for _, _, leaf in fixed:
                _require_unchanging(leaf)
            return awaited(compiled((tree, fixed), per_block, shared))

        return on_every_block

    def _call(self, function: Callable[..., Any], static: Any, per_block: Any, shared: Any) -> Any:
        tree, fixed = static
        result_trees: list[Any] = []

        def on_leaves(per_block: Any, shared: Any) -> Any:
            leaves = per_block | shared | {n: leaf for n, _, leaf in fixed}
            arguments, keywords = tree.unflatten(leaves[n] for n in sorted(leaves))
            return function(*arguments, **keywords)

        def on_block(per_block: Any, shared: Any) -> tuple[Any, Any]:
            with _tracing_a_block(self.split), set_xla_metadata(**{_MARK: self.split}):
                traced, shapes = jax.make_jaxpr(on_leaves, return_shape=True)(per_block, shared)
            result_trees.append(jax.tree.structure(shapes))
            self._refuse_varying(traced, shapes, [True] * len(per_block) + [False] * len(shared))
            inputs = jax.tree.leaves((per_block, shared))
            results = map(jnp.asarray, jax.core.eval_jaxpr(traced.jaxpr, traced.consts, *inputs))
            numbered = dict(enumerate(results))
            own = {n: result for n, result in numbered.items() if self._is_block(result)}
            return own, {n: result for n, result in numbered.items() if n not in own}

        per_block, shared = self._transport.map(on_block)(per_block, shared)
        results = per_block | shared
        return result_trees[-1].unflatten(results[n] for n in sorted(results))

    def _is_block(self, result: Any) -> bool:
        return result.shape[-self._ndim :] == self._block

    def _refuse_varying(self, traced: Any, shapes: Any, given: list[bool]) -> None:
        results = jax.tree.leaves_with_path(shapes)
        if all(self._is_block(result) for _, result in results):
            return
        for (path, result), varies in zip(results, varying_results(traced, given), strict=True):
            if varies and not self._is_block(result):
                raise InputError(
                    f"the result{jax.tree_util.keystr(path)} differs from block to block, but its "
                    f"shape {result.shape} does not end in a block's {self._block}",
                    "Return whole blocks, ghosts included, or reduce with domain.sum, min or max.",
                )


def _is_data(leaf: Any) -> bool:
    return isinstance(leaf, Array | np.ndarray | np.generic | float | complex)


def _require_unchanging(leaf: Any) -> None:
    """What is not traced is compiled in, and known again only by its hash."""
    kind = type(leaf)
    try:
        may_change = hash(leaf) == object.__hash__(leaf) and hasattr(leaf, "__dict__")
    except TypeError:
        may_change = True
    is_code = inspect.isroutine(leaf) or isinstance(leaf, type | functools.partial)
    is_ours = kind.__module__.startswith("halo.") and isinstance(leaf, Hashable)
    if may_change and not (is_code or is_ours or hasattr(leaf, "__wrapped__")):
        raise InputError(
            f"an argument holds a {kind.__name__}, and spmd would not notice a change to it",
            "Pass a dict, a NamedTuple or another pytree. "
            "For a method, wrap the bound one, as in domain.spmd(model.step).",
        )
