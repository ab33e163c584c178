"""What every transport must do, each demand checked against whole arrays in NumPy or plain JAX."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.testing import assert_allclose, assert_array_equal
from numpy.typing import NDArray

from ..parallel.transport import Transport, transport_class
from .runner import check
from .strategies import block_totals
from .trial import fetch_all, quick_jit


class Bench:
    """One transport, with every block's values stacked by rank to compare it with."""

    def __init__(self, kind: type[Transport], blocks: Mapping[str, int]) -> None:
        self.transport, self.size = kind(blocks), math.prod(blocks.values())
        self.block = (2, 3, 2)[: len(blocks)]
        ranks = np.arange(self.size)
        self.ring, self.line = (ranks + 1) % self.size, ranks - 1
        # As across a fold, where the ranks between the two ends neither send nor receive.
        self.ends = np.where((ranks == 0) | (ranks == ranks[-1]), ranks[::-1], -1)
        self.one_way = np.where(ranks == ranks[-1], 0, -1)

    def values(self, *leading: int, seed: int = 0) -> NDArray[np.float32]:
        shape = (self.size, *leading, *self.block)
        return np.random.default_rng(seed).uniform(0.5, 1.5, shape).astype(np.float32)

    def place(self, stacked: NDArray[Any]) -> Array:
        return self.transport.place(lambda rank: stacked[rank])

    def fetch(self, array: Array) -> NDArray[Any]:
        stacked = fetch_all(self.transport, array)
        assert len(stacked) == self.size, "fetch: each rank once"
        return stacked

    def run(self, function: Callable[..., Any], per_block: Any, shared: Any = None) -> Any:
        mapped = quick_jit(self.transport.map(function))
        per_block, shared = mapped(jax.tree.map(self.place, per_block), shared)
        return jax.tree.map(self.fetch, per_block), jax.tree.map(np.asarray, shared)


def _moved(stacked: Any, sources: NDArray[Any]) -> Any:
    sent = (sources >= 0).reshape(-1, *[1] * (stacked.ndim - 1))
    return stacked[sources] * sent


def places_and_fetches(bench: Bench) -> None:
    for values in (bench.values(), bench.values(3, 1), bench.values() > 1):
        assert_array_equal(bench.fetch(bench.place(values)), values, strict=True)
    processes = bench.transport.allgather({"process": bench.transport.process})
    assert processes == [{"process": n} for n in range(len(processes))], "allgather: in order"


def maps_pytrees_and_knows_its_rank(bench: Bench) -> None:
    def function(arrays: Any, shared: Any) -> Any:
        rank = jnp.full(bench.block, bench.transport.rank())
        return {"rank": rank, "scaled": [arrays["a"] * shared[0]]}, shared[1] + 1

    values = bench.values(4)
    arrays, shared = bench.run(function, {"a": values}, (np.float32(2), np.arange(3)))
    assert [np.unique(block).item() for block in arrays["rank"]] == list(range(bench.size)), "rank"
    assert_array_equal(arrays["scaled"][0], 2 * values)
    assert_array_equal(shared, [1, 2, 3])


def permutes_every_dtype(bench: Bench) -> None:
    dtypes = [bool, np.int8, np.uint32, jnp.bfloat16, np.float16, np.float32, np.complex64]
    values = [(100 * bench.values(2) // 1 % 7).astype(dtype) for dtype in dtypes]
    values[-1] = values[-1] * np.complex64(1 + 2j)
    shuffle = np.random.default_rng(1).permutation(bench.size)
    patterns = [bench.ring, bench.line, bench.ends, bench.one_way, shuffle, np.full(bench.size, -1)]

    def function(arrays: Any, _: None) -> Any:
        permute = bench.transport.permute
        return [[permute(a.ravel(), p).reshape(a.shape) for p in patterns] for a in arrays], None

    for sent, results in zip(values, bench.run(function, values)[0], strict=True):
        for sources, received in zip(patterns, results, strict=True):
            assert received.dtype == sent.dtype, f"permute: {sent.dtype} became {received.dtype}"
            expected = _moved(sent.astype(complex), sources)
            assert_array_equal(received.astype(complex), expected, f"{sent.dtype} from {sources}")


def reduces(bench: Bench) -> None:
    values = [bench.values() - 1, (100 * bench.values() - 100).astype(np.int32)]
    kinds: Any = ("sum", "min", "max")

    def function(arrays: Any, _: None) -> Any:
        results = [[bench.transport.allreduce(a, kind) for kind in kinds] for a in arrays]
        return results, results

    on_blocks, shared = bench.run(function, values)
    for array, each, once in zip(values, on_blocks, shared, strict=True):
        for kind, copies, result in zip(kinds, each, once, strict=True):
            assert_allclose(result, getattr(np, kind)(array, axis=0), atol=1e-5, err_msg=kind)
            assert_array_equal(copies, [result] * bench.size, f"{kind}: the same on every block")


class _Problem:
    """A non-linear loop with a wall, a ring, a fold, a reduction, and shared values in and out."""

    def __init__(self, bench: Bench, wrap: Callable[..., Any] = lambda step: step) -> None:
        self.bench, self.wrap = bench, wrap
        self.x, self.dx = bench.values(), bench.values(seed=1)
        self.k, self.dk = np.array([[0.7, 0.4], [0.3, -0.2]], np.float32)

    def _loop(self, x: Array, k: Any, permute: Any, total: Any) -> tuple[Array, Array]:
        def step(x: Array, k: Any) -> tuple[Array, Array]:
            mean = total(x) / self.x.size
            moved = k[0] * permute(x, self.bench.line) + permute(x * x, self.bench.ring) / 4
            return jnp.sin(moved - permute(x, self.bench.ends) / 3) + k[1] * mean * x, mean * k[0]

        x, means = lax.scan(lambda x, _: self.wrap(step)(x, k), x, length=2)
        return x, total(x * x) / self.x.size + k[0] * means.sum() + k[1] ** 2

    def expected(self, x: Array, k: Array) -> Array:
        return self._loop(x, k, _moved, jnp.sum)[1]

    def actual(self, x: Array, k: Array) -> Array:
        transport = self.bench.transport

        def function(x: Array, first: Array) -> tuple[Array, Array]:
            # One parameter is passed, and the other is closed over.
            return self._loop(
                x, (first, second), transport.permute, lambda a: transport.allreduce(a.sum(), "sum")
            )

        second = k[1]
        return transport.map(function)(x, k[0])[1]

    def compare(self, derive: Callable[..., tuple[Any, Any]]) -> None:
        """`derive(f, x, k, dx, dk)` gives per-block results, and shared ones."""
        x, dx = self.bench.place(self.x), self.bench.place(self.dx)
        per_block, shared = quick_jit(partial(derive, self.actual))(x, self.k, dx, self.dk)
        actual = jax.tree.leaves((jax.tree.map(self.bench.fetch, per_block), shared))

        def reference() -> Any:
            results = quick_jit(partial(derive, self.expected))(self.x, self.k, self.dx, self.dk)
            return [np.asarray(leaf) for leaf in jax.tree.leaves(results)]

        transport = self.bench.transport
        expected: Any = transport.allgather(None if transport.process else reference())[0]
        for got, wanted in zip(actual, expected, strict=True):
            assert_allclose(got, wanted, rtol=1e-4, atol=1e-5 * np.abs(wanted).max())


def _gradient(f: Any, x: Array, k: Array, *_: Array) -> tuple[Array, Array]:
    return jax.grad(f, (0, 1))(x, k)


def has_forward_derivatives(bench: Bench) -> None:
    _Problem(bench).compare(lambda f, x, k, dx, dk: (None, jax.jvp(f, (x, k), (dx, dk))))


def has_gradients(bench: Bench) -> None:
    _Problem(bench).compare(_gradient)


def has_gradients_under_checkpoint(bench: Bench) -> None:
    problem = _Problem(bench, jax.checkpoint)
    problem.compare(lambda f, *at: _gradient(jax.checkpoint(f), *at))


def has_gradients_under_custom_rules(bench: Bench) -> None:
    def recomputing(step: Any) -> Any:
        @jax.custom_vjp
        def wrapped(x: Array, k: Any) -> Any:
            return step(x, k)

        wrapped.defvjp(lambda *at: (step(*at), at), lambda at, bar: jax.vjp(step, *at)[1](bar))
        return wrapped

    _Problem(bench, recomputing).compare(_gradient)


def has_second_derivatives(bench: Bench) -> None:
    def both_ways(f: Any, x: Array, k: Array, dx: Array, dk: Array) -> tuple[Any, Any]:
        # Scaled, so that the cotangent of the shared result depends on the inputs too.
        gradient = jax.grad(lambda x, k: f(x, k) ** 2, (0, 1))
        forward = jax.jvp(gradient, (x, k), (dx, dk))[1]
        reverse = jax.vjp(gradient, x, k)[1]((dx, dk))
        return (forward[0], reverse[0]), (forward[1], reverse[1])

    _Problem(bench).compare(both_ways)


def has_linear_transposes(bench: Bench) -> None:
    def transposed(f: Any, x: Array, k: Array, dx: Array, dk: Array) -> tuple[Any, Any]:
        value, linear = jax.linearize(f, x, k)
        once = jax.linear_transpose(linear, x, k)
        of_x, of_k = once(value)
        return of_x, (of_k, jax.linear_transpose(once, value)((dx, dk)))

    _Problem(bench).compare(transposed)


def batches(bench: Bench) -> None:
    def ensembles(f: Any, x: Array, k: Array, dx: Array, dk: Array) -> tuple[Any, Any]:
        over_k = jax.vmap(jax.grad(f, (0, 1)), (None, 0))(x, jnp.stack([k, dk]))
        over_x = jax.grad(lambda xs: jax.vmap(f, (0, None))(xs, k).prod())(jnp.stack([x, dx]))
        return (*over_k[0], *over_x), over_k[1]

    _Problem(bench).compare(ensembles)


DEMANDS: dict[str, Callable[[Bench], None]] = {
    demand.__name__: demand
    for demand in (
        places_and_fetches,
        maps_pytrees_and_knows_its_rank,
        permutes_every_dtype,
        reduces,
        has_forward_derivatives,
        has_gradients,
        has_gradients_under_checkpoint,
        has_gradients_under_custom_rules,
        has_second_derivatives,
        has_linear_transposes,
        batches,
    )
}


def check_transport(
    transport: str | type[Transport], blocks: Mapping[str, int] | None = None, examples: int = 5
) -> None:
    """The conformance suite: each demand on one mesh of `blocks`, then `examples` drawn exchanges.

    Raises one AssertionError that names every demand that is not met.
    """
    kind = transport_class(transport)
    if blocks is None:
        totals = block_totals(transport)
        total = next((total for total in (6, 4) if total in totals), totals[-1])
        blocks = {"y": 2, "x": total // 2} if total % 2 == 0 else {"y": 1, "x": total}
    bench, unmet = Bench(kind, blocks), []
    for name, demand in DEMANDS.items():
        complaint = None
        try:
            demand(bench)
        except Exception as error:
            complaint = f"{name}: {type(error).__name__}: {str(error).strip()}"
        unmet += [each for each in bench.transport.allgather(complaint) if each][:1]
    if unmet:
        raise AssertionError(
            f"{len(unmet)} of {len(DEMANDS)} demands fail\n\n" + "\n\n".join(unmet)
        )
    if examples:
        check(transport=transport, examples=examples, curved=True)
