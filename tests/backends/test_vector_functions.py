"""The functions of the maths library, as `native` computes them, against more precise ones."""

import functools

import jax
import numpy as np
import pytest
import scipy.special

from halo.backends.native import toolchain
from halo.backends.native.backend import Native
from halo.kernel.graph import Quantity, apply, read
from halo.kernel.sweep import Fill, Kernel, Sweep, sweep_of

OF_ONE = ["exp", "log", "sinh", "cosh", "tanh", "erf", "sqrt", "floor"]
OF_ONE += ["sin", "cos", "tan", "arcsin", "arccos", "arctan"]
OF_TWO = ["power", "arctan2", "remainder"]
NAMES = OF_ONE + OF_TWO
POINTS = 2**14
MOST_ULP = 5

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def node_of(name):
    a, b = (read(Quantity(each, frozenset({0}))) for each in "ab")
    return apply(name, a, b) if name in OF_TWO else apply(name, a)


def run(sweep, a, b):
    values = {"a": a, "b": b} | dict.fromkeys(sweep.written, np.zeros(a.shape, a.dtype))
    return Native().run_sweep(sweep, values, sweep.whole_boxes, 1)


@functools.cache
def in_vectors():
    outputs = tuple((name, node_of(name)) for name in NAMES)
    return jax.jit(functools.partial(run, sweep_of(Kernel(outputs, (POINTS,), (0,), (POINTS,)))))


def computed(a, b, dtype):
    """The operands, repeated to fill the kernel, and each function's results by its name."""
    a, b = (np.resize(np.asarray(each).astype(dtype), POINTS) for each in (a, b))
    return a, b, jax.device_get(in_vectors()(a, b))


def precise(name, a, b):
    if name == "erf":
        return scipy.special.erf(a.astype(np.float64))
    a, b = a.astype(np.longdouble), b.astype(np.longdouble)
    return getattr(np, name)(a, b) if name in OF_TWO else getattr(np, name)(a)


@np.errstate(all="ignore")
def assert_accurate(a, b, results):
    smallest = np.finfo(a.dtype).tiny
    for name, found in results.items():
        exact = precise(name, a, b)
        wanted = exact.astype(a.dtype)
        is_right = (found == wanted) | (np.isnan(found) & np.isnan(wanted))
        is_right |= abs(found - exact) <= MOST_ULP * (abs(wanted) - np.nextafter(abs(wanted), 0))
        is_right |= (abs(wanted) < smallest) & (abs(found) < smallest)
        if name == "remainder":  # denormals are flushed on the way, and a zero has the sign of a
            is_right |= abs(b) < smallest / np.finfo(a.dtype).eps ** 2
        else:
            is_right &= np.isnan(wanted) | (np.signbit(found) == np.signbit(wanted))
        n = np.argmin(is_right)
        assert is_right[n], f"{name} of {a[n]!r}, {b[n]!r} is {wanted[n]!r}, not {found[n]!r}"


def drawn(kind, dtype, seed):
    uniform = functools.partial(np.random.default_rng(seed).uniform, size=POINTS)
    overflow, sign = np.log(np.finfo(dtype).max), np.sign(uniform(-1, 1))
    return {
        "small": uniform(-1, 1),
        "moderate": uniform(-7, 7),
        "near one": 1 + sign * np.exp(uniform(-36, 0)),
        "up to overflow": uniform(-overflow, overflow),
        "about overflow": sign * (overflow + uniform(-3, 2)),
        "near right angles": sign * np.round(np.exp(uniform(0, 36))) * np.pi / 2,
        "of any size": sign * np.exp(uniform(2 - overflow, overflow)),
    }[kind]


@pytest.mark.parametrize(
    "kind",
    [
        "small",
        "moderate",
        "near one",
        "up to overflow",
        "about overflow",
        "near right angles",
        "of any size",
    ],
)
def test_each_is_within_a_few_ulp(kind, dtype):
    assert_accurate(*computed(drawn(kind, dtype, 0), drawn(kind, dtype, 1), dtype))


@pytest.mark.parametrize("kind", ["moderate", "near one", "of any size"])
def test_a_power_stays_accurate_until_it_overflows(kind, dtype):
    base = drawn(kind, dtype, 0).astype(dtype)
    base[abs(base) == 1] = 2
    exponent = drawn("up to overflow", dtype, 1) / np.log(abs(base))
    assert_accurate(*computed(base, np.where(base < 0, np.round(exponent), exponent), dtype))


def special_pairs(dtype):
    limits = np.finfo(dtype)
    sizes = np.array([0, limits.tiny, 0.5, 1, 2, 2.5, 3, 1e10, 1e30, limits.max, np.inf, np.nan])
    return [each.ravel() for each in np.meshgrid(*[np.concatenate([sizes, -sizes])] * 2)]


def test_zeros_infinities_and_nan_give_what_numpy_gives(dtype):
    assert_accurate(*computed(*special_pairs(dtype), dtype))


def test_whole_results_are_exact(dtype):
    cases = [("exp", 0, 1), ("log", 1, 0), ("cos", 0, 1), ("cosh", 0, 1), ("arccos", 1, 0)]
    cases += [("sin", np.pi / 2, 1), ("cos", np.pi, -1), ("tanh", 20, 1), ("tanh", -1e9, -1)]
    cases += [("erf", 6, 1), ("erf", -1e9, -1)]
    for name, operand, wanted in cases:
        assert computed([operand], [0], dtype)[2][name][0] == wanted, name


def test_bounded_functions_keep_within_their_bounds(dtype):
    for a in (np.linspace(-21, 21, POINTS), np.linspace(-1e-3, 1e-3, POINTS)):
        results = computed(a, a, dtype)[2]
        assert all(abs(results[name]).max() <= 1 for name in ("sin", "cos", "tanh", "erf"))
        assert results["cosh"].min() >= 1


def test_a_power_that_can_be_exact_is(dtype):
    largest = 2 ** (np.finfo(dtype).nmant + 1)
    cases = [(a, n, a**n) for a in range(-500, 500) for n in range(54) if abs(a**n) < largest]
    cases += [(n * n, 1.5, n**3) for n in range(256)] + [(2, n, 2.0**n) for n in range(-126, 128)]
    a, b, wanted = np.array(cases, float).T
    np.testing.assert_array_equal(computed(a, b, dtype)[2]["power"][: len(cases)], wanted)


def mixed_operands(dtype):
    """Ordinary operands, with a few among them that are special or that take the slow way."""
    operands = [drawn("moderate", dtype, seed) for seed in (0, 1)]
    for each, special in zip(operands, special_pairs(dtype), strict=True):
        each[::23][: len(special)] = special
    return operands


def test_a_result_does_not_depend_on_its_lane_or_its_neighbours(dtype):
    a, b, results = computed(*mixed_operands(dtype), dtype)
    order = np.random.default_rng(0).permutation(POINTS)
    for name, shuffled in computed(a[order], b[order], dtype)[2].items():
        np.testing.assert_array_equal(shuffled, results[name][order], name)


def test_single_points_round_as_vectors_do(dtype):
    a, b, results = computed(*mixed_operands(dtype), dtype)
    # A fill across the rows computes one point of each.
    operands = [read(Quantity(each, frozenset({0, 1}))) for each in "ab"]
    column = {"shape": (POINTS, 1), "start": (0, 0), "size": (POINTS, 1)}
    fills = [Fill(n, 1, (apply(n, *operands[: 1 + (n in OF_TWO)]),), **column) for n in NAMES]
    sweep = Sweep(tuple(fills), (frozenset(),) * len(fills))
    for name, single in jax.jit(functools.partial(run, sweep))(a[:, None], b[:, None]).items():
        np.testing.assert_array_equal(single[:, 0], results[name], name)


@pytest.mark.long
def test_each_is_as_accurate_on_the_plainest_cpu(dtype, monkeypatch):
    """On x86 that has no fused multiply-add, and vectors of 16 bytes."""
    monkeypatch.setattr(toolchain, "_FOR_THIS_CPU", ("",))
    monkeypatch.setattr(toolchain, "_compiler", functools.cache(toolchain._compiler.__wrapped__))
    outputs = tuple((name, node_of(name)) for name in reversed(NAMES))  # unlike any compiled yet
    sweep = sweep_of(Kernel(outputs, (POINTS,), (0,), (POINTS,)))
    a, b = (each.astype(dtype) for each in mixed_operands(dtype))
    assert_accurate(a, b, jax.device_get(run(sweep, a, b)))
