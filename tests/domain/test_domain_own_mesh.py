"""A domain on the user's own mesh, inside their own shard_map, beside an ensemble's axis."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy.testing import assert_allclose

import halo
from halo import testing
from halo.testing.trial import quick_jit

pytestmark = pytest.mark.optimised

GRID = halo.Grid(y=halo.Axis(3, (0, 3)), x=halo.Axis(5, (0, 5), periodic=True))
FIELD = halo.Field(boundary={"y": halo.Neumann("k * x")})
WHOLE = np.random.default_rng(0).normal(size=(2, 3, 5))
AXES = ("columns", "member", "rows")  # not in the grid's order
OVER = {"y": "rows", "x": "columns"}


def auto_mesh():
    return Mesh(np.reshape(jax.devices(), (2, 2, 2)), AXES)


def diagonal(padded):
    return padded[..., :-2, 2:] * padded[..., 2:, :-2]


def expected(k):
    return diagonal(testing.oracle(GRID, FIELD, WHOLE, parameters={"k": k}))


@pytest.mark.parametrize(("explicit", "check_vma"), [(False, False), (True, True)])
def test_an_ensemble_in_the_user_s_own_shard_map(explicit, check_vma):
    mesh = jax.make_mesh((2, 2, 2), AXES) if explicit else auto_mesh()
    domain = halo.Domain(GRID, {"a": FIELD}, mesh=mesh, mesh_axes=OVER)
    spec = PartitionSpec("member", *domain.layout("a").spec)
    assert spec == PartitionSpec("member", "rows", "columns")

    def step(a, k):
        a = domain.exchange({"a": a}, parameters={"k": k})["a"]
        a = a.at[domain.layout("a").interior].set(diagonal(a))
        return a, domain.sum("a", a) + domain.max("a", a)

    mapped = jax.shard_map(
        step,
        mesh=mesh,
        in_specs=(spec, PartitionSpec()),
        out_specs=(spec, PartitionSpec("member")),
        check_vma=check_vma,
    )

    def loss(k, a):
        a, totals = mapped(a, k)
        return totals.sum(), (a, totals)

    a = jax.device_put(domain.scatter({"a": WHOLE})["a"], NamedSharding(mesh, spec))
    with jax.set_mesh(mesh):
        slope, (a, totals) = quick_jit(jax.grad(loss, has_aux=True))(2.0, a)

    def expected_totals(k):
        return expected(k).sum((1, 2)) + expected(k).max((1, 2))

    assert_allclose(domain.gather({"a": a})["a"], expected(2))
    assert_allclose(totals, expected_totals(2))
    assert_allclose(slope, (expected_totals(2.001) - expected_totals(1.999)).sum() / 0.002)


@pytest.mark.parametrize("explicit", [False, True])
def test_spmd_works_on_a_mesh_that_splits_one_axis_by_name(explicit):
    names = ("member", "x")
    mesh = (
        jax.make_mesh((2, 4), names) if explicit else Mesh(np.reshape(jax.devices(), (2, 4)), names)
    )
    domain = halo.Domain(GRID, {"a": FIELD}, mesh=mesh, parameters={"k": 2.0})
    assert (domain.blocks, domain.layout("a").mesh_axes) == ({"y": 1, "x": 4}, (None, "x"))

    @domain.spmd
    def step(state):
        a = domain.exchange(state)["a"]
        return {"a": jnp.pad(diagonal(a), [(0, 0), (1, 1), (1, 1)])}

    assert_allclose(domain.gather(quick_jit(step)(domain.scatter({"a": WHOLE})))["a"], expected(2))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "none of the mesh's axes"),
        ({"mesh_axes": {"y": "row"}}, "Did you mean 'rows'"),
        ({"mesh_axes": {"y": "rows", "x": "rows"}}, "two axes are split over 'rows'"),
        ({"mesh_axes": OVER, "blocks": 4}, "a mesh settles"),
    ],
)
def test_a_mesh_that_does_not_fit_is_refused(settings, message):
    with pytest.raises(halo.InputError, match=message):
        halo.Domain(GRID, {"a": FIELD}, mesh=auto_mesh(), **settings)
