"""Kernels drawn at random: both back ends against plain NumPy, and their derivatives."""

import platform

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from halo.backends.native import call
from halo.backends.native.generate import CFile
from halo.backends.native.streams import Streams
from halo.backends.registry import NATIVE, XLA
from halo.kernel.graph import Quantity, apply, read, shift
from halo.kernel.sweep import Kernel, sweep_of

pytestmark = pytest.mark.optimised

REACH = 6
SMOOTH = {
    "add": lambda f, a, b: f("add", a, b),
    "subtract": lambda f, a, b: f("subtract", a, f("multiply", b, 0.25)),
    "multiply": lambda f, a, b: f("multiply", a, b),
    "divide": lambda f, a, b: f("divide", a, f("add", f("multiply", b, b), 1.0)),
    "sine": lambda f, a, b: f("add", f("sin", a), f("tanh", b)),
    "larger": lambda f, a, b: f("maximum", a, f("add", b, 0.123)),
    "choice": lambda f, a, b: f("where", f("less", a, 0.3), a, f("multiply", b, -3.0)),
}


def draw(seed, ndim, dtype, others=""):
    """A kernel that updates arrays which it reads at offsets, its values, and NumPy's results.

    It updates a, b, c, and a further array for each of the letters in `others`.
    """
    random = np.random.default_rng(seed)
    size = tuple(int(n) for n in random.integers(1, [40, 7, 5][:ndim][::-1], endpoint=True))
    shape = tuple(n + 2 * REACH for n in size)
    every = range(ndim)
    axes_of = {"a": every, "b": every, "c": every, "first": [0], "last": [ndim - 1], "scalar": []}
    axes_of |= dict.fromkeys(others, every)
    values = {
        name: random.normal(
            size=[n if a in axes else 1 for a, n in enumerate(shape)] if axes else ()
        )
        for name, axes in axes_of.items()
    }
    values = {name: each.astype(dtype) for name, each in values.items()}
    pool = [
        (
            read(Quantity(name, frozenset(axes))),
            np.broadcast_to(values[name], shape).astype(float),
            0,
        )
        for name, axes in axes_of.items()
    ]

    def pick():
        node, array, reach = pool[max(random.integers(len(pool), size=2))]
        offset = random.integers(-2, 3, ndim) * random.integers(0, 2, ndim) * (reach + 2 <= REACH)
        moved = np.roll(array, -offset, tuple(every))
        return shift(node, tuple(offset.tolist())), moved, reach + abs(offset).max()

    for kind in random.choice(list(SMOOTH), 14 + 2 * len(others)):
        (a, x, m), (b, y, n) = pick(), pick()
        result = SMOOTH[kind](lambda name, *given: getattr(np, name)(*given), x, y)
        pool.append((SMOOTH[kind](apply, a, b), result, max(m, n)))
    outputs, inside = {"a": pool[-1], "b": pool[-2], "c": pool[0]}, (slice(REACH, -REACH),) * ndim
    outputs |= dict(zip(others, pool[-3::-1], strict=False))
    expected = {name: values[name].astype(float) for name in outputs}
    for name, (_, array, _) in outputs.items():
        expected[name][inside] = array[inside]
    kernel = Kernel(
        tuple((n, each[0]) for n, each in outputs.items()), shape, (REACH,) * ndim, size
    )
    return kernel, values, expected


@pytest.mark.parametrize("ndim", [1, 2, 3])
@pytest.mark.parametrize("seed", range(6))
def test_both_back_ends_agree_with_numpy(seed, ndim):
    dtype, tolerance = [(np.float64, 1e-12), (np.float32, 1e-4)][seed % 2]
    kernel, values, expected = draw(seed, ndim, dtype)
    for backend in (NATIVE, XLA):
        results = jax.jit(lambda values, run=backend.run: run(kernel, values))(values)
        for name, array in expected.items():
            assert results[name].dtype == dtype
            np.testing.assert_allclose(results[name], array, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("seed", range(2))
def test_a_kernel_of_more_arrays_than_one_loop_takes_agrees_with_numpy(seed, ndim):
    kernel, values, expected = draw(seed, ndim, np.float64, others="defghijklmnopqrs")
    results = jax.jit(lambda values: NATIVE.run(kernel, values))(values)
    for name, array in expected.items():
        np.testing.assert_allclose(results[name], array, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(
    ("of_a", "of_product"),
    [
        ([(-1, 0), (1, 0), (0, -1), (0, 1)], []),
        ([(-2, 1), (-1, -1), (1, -2), (2, -1)], []),
        ([(1, -1)], [(0, 1), (1, 0)]),
        ([(-1, 0)], [(-1, 2), (0, -1), (-2, -2)]),
    ],
)
def test_a_light_kernel_that_takes_two_rows_at_once_reads_only_old_values(of_a, of_product):
    a, b = (read(Quantity(name, frozenset({0, 1}))) for name in "ab")
    terms = [shift(a, at) for at in of_a] + [shift((a + b) * a, at) for at in of_product]
    kernel = Kernel((("a", sum(terms, a)),), (13, 40), (3, 3), (7, 33))
    x, y = np.random.default_rng(0).integers(-99, 99, (2, 13, 40)).astype(float)
    moved = [(x, at) for at in of_a] + [((x + y) * x, at) for at in of_product]
    expected = x.copy()
    expected[3:10, 3:36] += sum(each[3 + j : 10 + j, 3 + i : 36 + i] for each, (j, i) in moved)
    np.testing.assert_array_equal(NATIVE.run(kernel, {"a": x, "b": y})["a"], expected)


@pytest.mark.parametrize("backend", [NATIVE, XLA], ids=["native", "xla"])
@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_the_tangent_is_the_slope_and_the_adjoint_its_transpose(ndim, backend):
    kernel, values, _ = draw(10, ndim, np.float64)
    random = np.random.default_rng(0)
    direction = {name: random.normal(size=each.shape) for name, each in values.items()}
    seed = {name: random.normal(size=kernel.shape) for name in "abc"}
    run = jax.jit(lambda values: backend.run(kernel, values))

    def dot(a, b):
        return sum(np.vdot(a[name], b[name]) for name in a)

    ahead, behind = (
        run({n: v + h * direction[n] for n, v in values.items()}) for h in (1e-7, -1e-7)
    )
    tangent = jax.jit(lambda: jax.jvp(run, [values], [direction])[1])()
    (adjoint,) = jax.jit(lambda: jax.vjp(run, values)[1](seed))()
    for name in "abc":
        slope = (ahead[name] - behind[name]) / 2e-7
        np.testing.assert_allclose(tangent[name], slope, rtol=1e-5, atol=1e-5)
    assert dot(adjoint, direction) == pytest.approx(dot(seed, tangent), rel=1e-11)


@pytest.mark.parametrize("backend", [NATIVE, XLA], ids=["native", "xla"])
def test_a_hessian_under_vmap(backend):
    a = read(Quantity("a", frozenset({0})))
    kernel = Kernel((("a", a * a * shift(a, (1,))),), (3,), (0,), (2,))

    def total(array):
        return backend.run(kernel, {"a": array})["a"].sum()

    points = jnp.array([[1.0, 2, 3], [5, 7, 11]])
    expected = [[[2 * y, 2 * x, 0], [2 * x, 2 * z, 2 * y], [0, 2 * y, 0]] for x, y, z in points]
    for second in (jax.jacfwd, jax.jacrev):
        np.testing.assert_array_equal(jax.jit(jax.vmap(second(jax.grad(total))))(points), expected)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the flags are for x86")
@pytest.mark.parametrize("flags", ["-mno-avx512f", "-mno-avx"])
def test_narrower_vectors_give_the_same_values(flags, monkeypatch):
    monkeypatch.setenv("CC", f"cc {flags}")
    for ndim in (2, 3):
        kernel, values, expected = draw(20, ndim, np.float64)
        for name, result in NATIVE.run(kernel, values).items():
            np.testing.assert_allclose(result, expected[name], rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_whole_vectors_stay_within_the_padded_arrays(ndim, monkeypatch):
    compiled = []
    monkeypatch.setattr(call, "generate", lambda sweep, *_: compiled.append(sweep) or CFile("", 0))
    monkeypatch.setattr(call, "register", str)
    for seed in range(40):
        call._compile.__wrapped__(sweep_of(draw(seed, ndim, np.float32)[0]), np.dtype("f"), 16)
    assert {Streams(sweep.passes[0], 16).overrun for sweep in compiled} == {(0, 0)}
