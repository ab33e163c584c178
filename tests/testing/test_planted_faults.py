"""The properties bite: each catches a fault that is planted for it, and none cries wolf."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from halo_transports.serial import SerialTransport
from support import folded

import halo
from halo import testing
from halo.boundary import ghosts
from halo.declare import field as field_module
from halo.domain import domain as domain_module
from halo.exchange import fold as fold_module
from halo.exchange.plan import Plan
from halo.exchange.transfers import Copy
from halo.kernel.graph import constant
from halo.parallel.blocks import Blocks
from halo.testing.properties import PROPERTIES

CASE = testing.Case(
    halo.Grid(y=halo.Axis(2, (0, 2)), x=halo.Axis(7, (0, 7), periodic=True)),
    {"a": halo.Field(boundary={"y": halo.Neumann("x")})},
    width=2,
    blocks={"x": 3},
)


class SidesSwapped(SerialTransport):
    @classmethod
    def offered_blocks(cls):
        return range(1, 9)

    def permute(self, buffer, sources):
        return super().permute(buffer, np.argsort(sources))


class WrongTranspose(SerialTransport):
    """Right forwards, but it sends cotangents the way that it sent the values."""

    def permute(self, buffer, sources):
        def send(_, x):
            return SerialTransport.permute(self, x, sources)

        wrong = jax.custom_jvp(lambda x: send(None, x))
        wrong.defjvp(lambda x, dx: (send(None, *x), transposed_as_itself(*dx)))

        def transposed_as_itself(x):
            return jax.lax.custom_linear_solve(lambda x: x, x, send, send)

        return wrong(buffer)


def transport(kind):
    return lambda _: dataclasses.replace(CASE, transport=kind)


def patched(target, name, wrap):
    def plant(monkeypatch):
        monkeypatch.setattr(target, name, wrap(getattr(target, name)))
        return dataclasses.replace(CASE)

    return plant


def halos_with(**changes):
    def wrap(plan):
        return lambda storage, halos: plan(
            storage, {name: dataclasses.replace(halo, **changes) for name, halo in halos.items()}
        )

    return patched(domain_module, "plan_exchange", wrap)


def results_changed(change):
    def wrap(execute):
        def faulty(plan, blocks, old, values):
            return {"a": change(execute(plan, blocks, old, values)["a"], old["a"])}

        return faulty

    return patched(domain_module, "execute", wrap)


def without_copies(plan):
    return lambda *arguments: Plan(
        tuple(phase for phase in plan(*arguments).phases if not isinstance(phase[0], Copy))
    )


def local_coordinates(profile):
    """Every block takes the first block's coordinates for its own."""
    return lambda self, axis, table: profile(self, axis, table[:1])


FAULTS = {
    "sides swapped": (transport(SidesSwapped), testing.equals_oracle),
    "corners stale": (halos_with(corners=False), testing.equals_oracle),
    "outer layer skipped": (halos_with(widths=((1, 1), (1, 1))), testing.equals_oracle),
    "wrong transpose": (transport(WrongTranspose), testing.passes_dot_product_test),
    "slack stale": (
        patched(domain_module, "plan_exchange", without_copies),
        testing.ignores_old_ghosts,
    ),
    "owned value changed": (
        results_changed(lambda new, _: new.at[2, 2].multiply(1 + 1e-6)),
        testing.leaves_owned_untouched,
    ),
    "ghosts added to": (
        results_changed(lambda new, old: new.at[0].add(jnp.nan_to_num(old[0]))),
        testing.is_idempotent,
    ),
    "local coordinates": (
        patched(Blocks, "profile", local_coordinates),
        testing.is_independent_of_split,
    ),
    "gradient's sign": (
        patched(ghosts, "mirror_distance", lambda distance: lambda *given: -distance(*given)),
        testing.is_exact_for_linear_fields,
    ),
    "ghosts counted": (
        patched(Blocks, "owned", lambda owned: lambda *given: jnp.ones_like(owned(*given))),
        testing.reduces_like_numpy,
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(fault, monkeypatch):
    plant, catcher = FAULTS[fault]
    with pytest.raises(AssertionError, match=r"should be|<J v, w>"):
        catcher(plant(monkeypatch))


def test_every_property_has_a_fault_to_catch_and_passes_without_it():
    assert {catcher for _, catcher in FAULTS.values()} == set(PROPERTIES)
    for check in PROPERTIES:
        check(CASE)


def test_a_counterexample_is_shrunk_and_can_be_pasted():
    grid = halo.Grid(x=halo.Axis(360, (0, 1), periodic=True))
    like = testing.Case(grid, {"h": halo.Field(), "u": halo.Field(at="u")}, transport=SidesSwapped)
    with pytest.raises(AssertionError, match="equals_oracle fails") as caught:
        testing.check(like)

    names = {"SidesSwapped": SidesSwapped}
    with pytest.raises(AssertionError, match="should be"):
        exec(str(caught.value).split("To repeat it:")[1], names)
    # With two blocks, one neighbour is on both sides, and swapping them does no harm.
    case = names["case"]
    assert (case.blocks, case.grid["x"].cells, list(case.fields)) == ({"x": 3}, 3, ["h"])


def rows_off_by_one(strip):
    return lambda own, read_at, *rest: strip(own, read_at - 1, *rest)


def mean_spacing(_):
    """The distance that the wall would have if its axis were not stretched."""
    return lambda grid, axis, *_: constant(np.ptp(grid.axes[axis].extent) / grid.axes[axis].cells)


FAULTS_OF_CURVED_GRIDS = {
    "the fold's sign": (field_module, "fold_sign", lambda _: lambda *_: 1),
    "columns off by one": (
        fold_module,
        "opposite_column",
        lambda opposite: lambda grid, _, columns: opposite(grid, False, columns),
    ),
    "rows off by one": (fold_module, "FoldedStrip", rows_off_by_one),
    "a stretched wall's distance": (ghosts, "mirror_distance", mean_spacing),
}


@pytest.mark.parametrize("fault", FAULTS_OF_CURVED_GRIDS)
def test_a_fault_in_a_fold_or_a_stretched_wall_is_found_and_can_be_pasted(fault, monkeypatch):
    like = testing.Case(folded.GRID, {"u": folded.FIELDS["u"]}, parameters={"k": 2.0})
    with monkeypatch.context() as planted:
        patched(*FAULTS_OF_CURVED_GRIDS[fault])(planted)
        with pytest.raises(AssertionError, match="equals_oracle fails") as caught:
            testing.check(like, shrinks=2, properties=[testing.equals_oracle])
        pasted = str(caught.value).split("To repeat it:")[1]
        with pytest.raises(AssertionError, match="should be"):
            exec(pasted, {})
    exec(pasted, {})


class IdleRanksKeepTheirBuffers(SerialTransport):
    """Right for any shift, but a rank that neither sends nor receives gets no zeros."""

    def permute(self, buffer, sources):
        ranks = np.arange(len(sources))
        is_idle = (sources < 0) & ~np.isin(ranks, sources) & (sources >= 0).any()
        return super().permute(buffer, np.where(is_idle, ranks, sources))


def test_the_conformance_suite_tries_patterns_that_leave_ranks_out():
    bench = testing.conformance.Bench(IdleRanksKeepTheirBuffers, {"x": 3})
    with pytest.raises(AssertionError, match=r"from \[ 2 -1  0\]"):
        testing.conformance.permutes_every_dtype(bench)


def test_the_conformance_suite_names_what_a_transport_gets_wrong(monkeypatch):
    demands = testing.conformance.DEMANDS
    few = {name: demands[name] for name in ("reduces", "has_gradients")}
    monkeypatch.setattr(testing.conformance, "DEMANDS", few)
    with pytest.raises(AssertionError, match="1 of 2 demands fail\n\nhas_gradients"):
        testing.check_transport(WrongTranspose, {"x": 3})
