"""Products and their derivatives against SciPy, on every transport and both back ends."""

import functools
import runpy

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
import scipy.special
from support import EXAMPLES
from support.ranks import on_ranks
from support.sparse_cases import AWKWARD, curvature, dense_loss, gradients, split_loss

import halo
from halo import testing
from halo.sparse import pattern

HARDEST = next(iter(AWKWARD.values()))
SETTINGS = [("serial", "native"), ("shard_map", "native"), ("shard_map", "xla")]


@pytest.mark.parametrize(("transport", "backend"), SETTINGS)
def test_awkward_patterns(transport, backend):
    settings = {"blocks": 3, "transport": transport, "backend": backend}
    for case in AWKWARD.values():
        testing.multiplies_like_scipy(testing.SparseCase(**case, **settings))
    testing.differentiates_like_scipy(testing.SparseCase(**HARDEST, **settings))
    testing.reads_only_its_pattern(testing.SparseCase(**HARDEST, **settings))


def test_drawn_patterns():
    assert testing.check_sparse(examples=2) == 2
    products = [testing.multiplies_like_scipy]
    assert testing.check_sparse("shard_map", examples=3, seed=1, properties=products) == 3


def test_ghosts_that_are_not_sent_are_caught(monkeypatch):
    def own_entries_only(plan, *arguments):
        return execute(plan, *arguments).at[..., plan.copied :].set(0)

    execute = pattern.execute
    monkeypatch.setattr(pattern, "execute", own_entries_only)
    with pytest.raises(AssertionError, match=r"(?s)the product.*testing.SparseCase\(shape="):
        testing.check_sparse(properties=[testing.multiplies_like_scipy], shrinks=0)


@functools.cache
def dense_derivatives():
    return gradients(dense_loss)


@pytest.mark.parametrize("transport", ["serial", "shard_map"])
def test_batched_gradients_pass_through_a_solver(transport):
    found = gradients(split_loss(transport=transport, blocks=3, backend="native"))
    np.testing.assert_allclose(found, dense_derivatives(), rtol=1e-10, atol=1e-13)


def test_second_derivatives_pass_through_a_solver():
    found = curvature(split_loss(transport="serial", backend="native"))
    np.testing.assert_allclose(found, curvature(dense_loss), rtol=1e-10, atol=1e-13)


def mesh_example():
    return runpy.run_path(EXAMPLES / "mesh_diffusion.py")


def diffuse_on_a_plate(**split):
    """The example's third step, and the same by a direct solver."""
    example = mesh_example()
    points, triangles = example["plate"](0.15)
    mass, stiffness = example["linear_elements"](points, triangles)
    exact = np.exp(points[:, 0])
    found = example["diffuse"](mass, stiffness, exact, 0.01, 3, **split)[1][-1]
    for _ in range(3):
        matrix = (scipy.sparse.diags_array(mass) + 0.01 * stiffness).tocsc()
        exact = scipy.sparse.linalg.spsolve(matrix, mass * exact)
    return found, exact


def test_the_example_damps_a_bessel_mode_at_its_known_rate():
    example, root, dt = mesh_example(), 3.8317059702, 0.01  # the first zero of J0's derivative
    points, triangles = example["plate"](0.05, holes=())
    mass, stiffness = example["linear_elements"](points, triangles)
    mode = scipy.special.j0(root * np.hypot(*points.T))
    history = example["diffuse"](mass, stiffness, 1 + mode, dt, 5, blocks=4)[1]
    np.testing.assert_allclose(history[-1], 1 + mode / (1 + dt * root**2) ** 5, atol=3e-3)
    assert mass @ history[-1] == pytest.approx(mass @ history[0], rel=1e-5)


def on_this_rank():
    from mpi4py import MPI

    settings = {"blocks": 3, "transport": "mpi4jax"}
    for case, backend in zip(AWKWARD.values(), ["native", "native", "xla", "xla"], strict=True):
        testing.multiplies_like_scipy(testing.SparseCase(**case, **settings, backend=backend))
    with pytest.raises(halo.InputError, match="different patterns"):
        halo.SparseOperator(scipy.sparse.eye_array(5, k=MPI.COMM_WORLD.Get_rank()))
    return gradients(split_loss()), diffuse_on_a_plate()


def test_on_mpi_ranks():
    for derivatives, (found, exact) in on_ranks(3, on_this_rank):
        np.testing.assert_allclose(derivatives, dense_derivatives(), rtol=1e-10, atol=1e-13)
        np.testing.assert_allclose(found, exact, atol=1e-4)
