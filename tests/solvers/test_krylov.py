"""The Krylov method, against SciPy's direct solver on the matrix that the NumPy oracle finds."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support.krylov_problems import PERIODIC, PROBLEMS, field, model
from support.numpy_model import NumpyModel
from support.ranks import on_ranks

import halo

CELLS = 20
UNEVEN = {"y": 2, "x": 3}
TIGHT = ", tolerance=1e-12"
F, DIRECTION = np.random.default_rng(0).normal(size=(2, CELLS, CELLS))
KINDS = [
    "Stommel with an island",
    "whirl at 10000",
    "fourth order",
    "clamped plate",
    "Helmholtz at 20",
    "Cahn-Hilliard",
    "steel",
    "corners on a fold",
]
REPORTS = ("iterations", "residual")


def cases(names, quick=()):
    return [pytest.param(name, marks=[] if name in quick else pytest.mark.long) for name in names]


def problem(name, cells=CELLS, dtype="float64", options=TIGHT):
    return PROBLEMS[name](cells, dtype, f", method=krylov{options}")


def unknowns(plain):
    return list(plain["constraints"][0])


def simulation_of(plain, transport="serial", blocks=1, backend="native"):
    return halo.Simulation(halo.Model(**plain), transport=transport, blocks=blocks, backend=backend)


def by_halo(plain, given=None, **run):
    """The unknowns, with the reports of their solve."""
    simulation, first = simulation_of(plain, **run), unknowns(plain)[0]
    state = simulation.initial_state({"f": F} if given is None else given)
    reports = {each: simulation.evaluate(f"{each}({first})", state) for each in REPORTS}
    return simulation.gather(state) | reports


def by_scipy(plain, f=F, k=1):
    oracle = NumpyModel(plain | {"parameters": {"k": k}, "output": {"series": {}}})
    found = {name: values[0] for name, values in oracle.run({"f": f}).items()}
    if "solve(div(" in plain["constraints"][0].get("p", ""):
        found["p"] -= found["p"].mean()  # the oracle leaves a pressure's constant to chance
    return found


def assert_agree(found, expected, names, tolerance):
    for name in names:
        size = abs(expected[name]).max()
        np.testing.assert_allclose(found[name], expected[name], 0, tolerance * size, err_msg=name)


@pytest.mark.parametrize("name", cases(KINDS, quick=["Stommel with an island"]))
def test_each_kind_of_problem_has_the_direct_solution(name):
    plain = problem(name)
    assert_agree(by_halo(plain), by_scipy(plain), unknowns(plain), 1e-8)


def test_a_divergence_counts_although_its_units_make_it_tiny_beside_the_force():
    found, expected = by_halo(problem("Stokes in a mantle")), by_scipy(problem("Stokes"))
    expected |= {name: expected[name] / 1e21 for name in "uv"}
    assert_agree(found, expected, "uvp", 1e-8)


@pytest.mark.long
def test_layers_that_share_a_constant_may_have_their_equations_written_either_way_round():
    found, expected = by_halo(problem("opposed layers")), by_scipy(problem("equal layers"))
    assert_agree(found, expected, "ab", 1e-8)


@pytest.mark.optimised
@pytest.mark.parametrize("name", cases(["whirl at 10000", "implicit Stokes"]))
def test_a_split_changes_no_bit(name):
    plain = problem(name)
    whole, split = by_halo(plain), by_halo(plain, transport="shard_map", blocks=UNEVEN)
    assert whole["residual"] < 1e-10
    for key in whole:
        np.testing.assert_array_equal(split[key], whole[key], err_msg=key)


def weights_of(expected, names):
    """Of a cost, to which each unknown adds about as much."""
    rng = np.random.default_rng(1)
    return {n: rng.normal(size=expected[n].shape) / abs(expected[n]).max() for n in names}


def slopes_by_halo(plain, weights, ks, **run):
    """For each k: a cost, and its slopes by k and along DIRECTION, in reverse mode."""
    simulation = simulation_of(plain, **run)

    def cost(f, k):
        state = simulation.initial_state({"f": f}, {"k": k})
        return sum(jnp.sum(simulation.evaluate(n, state) * each) for n, each in weights.items())

    def slopes(k):
        value, (by_f, by_k) = jax.value_and_grad(cost, (0, 1))(F, k)
        return jnp.stack([value, by_k, jnp.sum(by_f * DIRECTION)])

    return np.asarray(jax.jit(jax.vmap(slopes) if np.ndim(ks) else slopes)(ks))


def slopes_by_scipy(plain, weights, k, step=1e-5):
    def cost(f, k):
        found = by_scipy(plain, f, k)
        return sum(np.sum(found[name] * each) for name, each in weights.items())

    by_k = (cost(F, k + step) - cost(F, k - step)) / (2 * step)
    return [cost(F, k), by_k, cost(F + DIRECTION, k) - cost(F, k)]


@pytest.mark.parametrize("name", cases(["v on a fold", "Munk", "two layers", "Stokes"]))
def test_the_adjoint_crosses_seams_block_edges_and_the_fold(name):
    plain = problem(name)
    weights = weights_of(by_scipy(plain), unknowns(plain))
    found = slopes_by_halo(plain, weights, 1.0, transport="shard_map", blocks=UNEVEN)
    np.testing.assert_allclose(found, slopes_by_scipy(plain, weights, 1.0), 1e-6, 1e-7)


def stretched_channel():
    stretched = {"cells": CELLS, "faces": "s * (1 + 2 * s) / 3"}
    equation = "laplacian(p) - 20 * k * y * avg(diff(p, x), x) - avg(diff(p, y), y) == F"
    plain = model({"p": equation}, {"p": field(axes="y")}, x=PERIODIC)(CELLS, options=TIGHT)
    return plain | {"grid": plain["grid"] | {"y": stretched}}


def ensemble(**run):
    """Its members take different numbers of iterations, and only one of them sweeps."""
    plain, ks = stretched_channel(), np.array([0.01, 5.0])
    weights = weights_of(by_scipy(plain), ["p"])
    found = slopes_by_halo(plain, weights, ks, **run)
    np.testing.assert_allclose(found, [slopes_by_scipy(plain, weights, k) for k in ks], 1e-6)


@pytest.mark.long
def test_gradients_under_vmap_on_a_stretched_grid():
    ensemble(backend="xla")


def on_this_rank():
    ensemble(transport="mpi4jax", blocks={"x": 3})
    return by_halo(problem("implicit waves"), transport="mpi4jax", blocks={"y": 3})


@pytest.mark.long
def test_real_ranks_give_the_same_bits_and_the_right_gradients():
    whole = by_halo(problem("implicit waves"))
    for found in on_ranks(3, on_this_rank, timeout=400):
        for key in whole:
            np.testing.assert_array_equal(found[key], whole[key], err_msg=key)


def test_advection_in_a_closed_box_loses_the_one_constant_that_it_cannot_match():
    plain = problem("closed advection")
    p = by_halo(plain)["p"]
    equation = plain["constraints"][0]["p"].removeprefix("solve(").split(" == ")[0]
    oracle = NumpyModel(plain | {"constraints": [], "output": {"series": {}}})
    left, right = (oracle.evaluate(each, {"p": p, "f": F}, 0) for each in (equation, "F"))
    assert np.ptp(right - left) < 1e-9
    assert abs(np.mean(right - left) - right.mean()) > 0.01
    assert abs(p.mean()) < 1e-15


@pytest.mark.parametrize("backend", ["native", pytest.param("xla", marks=pytest.mark.long)])
def test_float32_stops_at_what_rounding_allows_whatever_the_guess_and_the_units(backend):
    plain = problem("advection at 20", dtype="float32", options=", tolerance=5e-7")
    plain["define"]["F"] = {"expression": "f", "boundary": {}}
    smooth = np.ones_like(F)
    expected = by_scipy(plain, smooth)["p"]
    with jax.enable_x64(False):
        simulation = simulation_of(plain, backend=backend)
        for size, guess in [(1, 0), (1e-25, 1), (1e25, 0), (0, 1)]:
            state = simulation.initial_state({"f": size * smooth, "p": guess * F})
            found = simulation.gather(state)["p"]
            np.testing.assert_allclose(found, size * expected, 0, 3e-6 * size * expected.max())
            assert simulation.evaluate("iterations(p)", state) < 60
            assert simulation.evaluate("residual(p)", state) > 5e-7 or not size


def test_a_failure_gives_nan_and_a_finite_residual_unless_the_data_is_at_fault():
    """Centred differences cannot see a chequerboard, so no solution can match one."""
    equation = "k * avg(diff(avg(diff(p, x), x), x), x) + k * avg(diff(p, y), y) == f"
    plain = model({"p": equation}, {"p": field(axes="")}, y=PERIODIC, x=PERIODIC)
    simulation = simulation_of(plain(CELLS, options=", max_iterations=300"))
    start = jax.jit(simulation.initial_state)
    for k, f in [
        (1.0, F),
        (1.0, (-1.0) ** np.indices(F.shape).sum(0)),
        (np.nan, F),
        (1.0, F * np.inf),
    ]:
        state = start({"f": f}, {"k": k})
        assert np.isnan(simulation.gather(state)["p"]).all()
        is_finite = np.isfinite(simulation.evaluate("residual(p)", state))
        assert is_finite == np.isfinite(k * f).all()


MOST_ITERATIONS = {
    "advection at 1000": 80,
    "hyperdiffusion": 20,
    "Munk": 140,
    "split plate": 30,
    "opposed layers": 14,
    "Ekman": 65,
    "implicit Stokes": 32,
    "implicit waves": 20,
    "centres by a fold": 20,
}


@pytest.mark.parametrize("name", cases(MOST_ITERATIONS))
def test_the_preconditioner_keeps_the_iterations_few(name):
    """Rounding alone moves an ill-conditioned problem's count by a quarter, hence the median."""
    plain = problem(name, 128, options="")
    simulation, first, counts = simulation_of(plain), unknowns(plain)[0], []
    for k in 1 + 1e-13 * np.arange(11):
        state = simulation.initial_state({"f": np.zeros((128, 128))}, {"k": k})
        assert simulation.evaluate(f"residual({first})", state) <= 1e-8
        counts.append(simulation.evaluate(f"iterations({first})", state))
    assert np.median(counts) <= MOST_ITERATIONS[name]
