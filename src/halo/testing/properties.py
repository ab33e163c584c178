"""What must hold of every exchange. Each takes a `Case`, and raises AssertionError if it fails.

Every process sees every block's results, so under MPI all ranks reach the same verdict.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..boundary.condition import Keep
from ..boundary.dirichlet import Dirichlet
from ..boundary.neumann import Neumann
from ..boundary.robin import Robin
from ..declare.field import Field
from ..grid.grid import Grid
from . import reference
from .case import Case
from .reference_grid import walled_sides
from .trial import Trial, quick_jit, round_off

Property = Callable[[Case], None]

# The properties of one case share its compiled exchange.
trial_of = functools.lru_cache(maxsize=1)(Trial)


def equals_oracle(case: Case) -> None:
    """Every block holds its part of what NumPy gives for the whole grid."""
    trial = trial_of(case)
    for name, points in trial.each_field():
        after = trial.after[name]  # first, so that the domain's refusals come before the oracle's
        expected = reference.filled(
            case.grid, case.fields[name], trial.wholes[name], points.ghosts, case.t, case.parameters
        )
        trial.compare(name, after, trial.windows(expected), points.specified, points.derived)


def leaves_owned_untouched(case: Case) -> None:
    """Of a block's own points, only Dirichlet wall faces and the eastern half of a fold change."""
    trial = trial_of(case)
    for name, points in trial.each_field():
        trial.compare(name, trial.after[name], trial.before[name], points.owned & ~points.pinned)


def is_idempotent(case: Case) -> None:
    """A second exchange changes nothing."""
    trial = trial_of(case)
    again = trial.exchange(trial.after)
    for name, points in trial.each_field():
        trial.compare(name, again[name], trial.after[name], points.specified)


def ignores_old_ghosts(case: Case) -> None:
    """Nothing depends on what the ghosts and the slack held, NaN included."""
    trial = trial_of(case)
    other = trial.exchange(trial.given(trial.wholes, junk=2))
    for name, points in trial.each_field():
        rewritten = points.specified | (case.corners and not points.kept.any())
        trial.compare(name, trial.after[name], other[name], rewritten)


def is_independent_of_split(case: Case) -> None:
    """The blocks agree with one block on the serial transport."""
    trial, single = (
        trial_of(case),
        Trial(replace(case, transport="serial", blocks={}, corners=True)),
    )
    for name, points in trial.each_field():
        expected = trial.windows(single.after[name][0])
        trial.compare(name, trial.after[name], expected, points.specified, points.derived)


def is_exact_for_linear_fields(case: Case) -> None:
    """A linear field carries on through walls whose conditions, of the same kinds, it meets.

    It is linear in the coordinates, so the geometry is left out. A fold turns it back.
    """
    case = replace(case, grid=Grid(**case.grid))
    generator = np.random.default_rng(case.seed)
    slopes = {
        axis: 0.0 if line.periodic else float(generator.uniform(0.5, 1) / np.ptp(line.extent))
        for axis, line in case.grid.items()
    }
    fields = {name: _met_by_plane(case, field, slopes) for name, field in case.fields.items()}
    trial = Trial(replace(case, fields=fields, dtypes=dict.fromkeys(fields, _widest_float())))
    planes = {}
    for name, field in fields.items():
        along = (
            reference.coordinates(case.grid, field, line.axis, np.arange(line.padded) - line.low)
            for line in trial.lines
        )
        plane = 1 + sum(slope * x for slope, x in zip(slopes.values(), np.ix_(*along), strict=True))
        planes[name] = np.broadcast_to(plane, trial.wholes[name].shape).astype(trial.dtypes[name])
    after = trial.exchange(trial.given(planes))
    for name, points in trial.each_field():
        expected = trial.windows(planes[name])
        trial.compare(name, after[name], expected, points.specified, points.derived)


def _met_by_plane(case: Case, field: Field, slopes: dict[str, float]) -> Field:
    """The field with the same kinds of condition, and values that the plane satisfies."""
    plane = " + ".join(["1", *(f"{slope!r} * {axis}" for axis, slope in slopes.items())])
    boundary: dict[str, dict[str, Any]] = {}
    for axis, slope in slopes.items():
        for side in walled_sides(case.grid[axis]):
            rule, outwards = reference.rule_on(field, axis, side), slope if side else -slope
            if isinstance(rule, Dirichlet):
                rule = Dirichlet(plane)
            elif isinstance(rule, Robin):
                rule = Robin(
                    rule.a, rule.b, f"({rule.a}\n) * ({plane}) + ({rule.b}\n) * {outwards!r}"
                )
            elif not isinstance(rule, Keep | None):
                rule = Neumann(repr(outwards))
            if rule is not None:
                boundary.setdefault(axis, {})[reference.SIDES[side]] = rule
    return Field(at=field.at, boundary=boundary, scalar=True)


def _widest_float() -> str:
    return jax.dtypes.canonicalize_dtype(float).name


def passes_dot_product_test(case: Case) -> None:
    """<J v, w> = <v, J'w>, for the derivative J by the fields, the time and the parameters."""
    wide = {
        name: jax.dtypes.canonicalize_dtype(complex if "complex" in str(dtype) else float).name
        for name, dtype in (dict.fromkeys(case.fields, "") | dict(case.dtypes)).items()
    }
    trial, generator = Trial(replace(case, dtypes=wide)), np.random.default_rng(case.seed)
    given = {name: np.asarray(value) for name, value in case.parameters.items()}
    real = {n: a.astype(_widest_float()) for n, a in given.items() if a.dtype.kind == "f"}
    shared = (np.asarray(case.t, _widest_float()), real)
    v_shared = jax.tree.map(lambda a: generator.normal(size=a.shape).astype(a.dtype), shared)
    v, w = trial.random(trial.stack_shape, 3), trial.random(trial.stack_shape, 4)

    def both_ways(at: Any, v: Any, w: Any) -> Any:
        def exchange(at: Any) -> Any:
            return trial.domain.exchange(at[0], *at[1])

        return jax.jvp(exchange, (at,), (v,))[1], jax.vjp(exchange, at)[1](w)[0]

    at = (trial.place(trial.given(trial.wholes, junk=2)), shared)
    jv, (jw, jw_shared) = quick_jit(both_ways)(at, (trial.place(v), v_shared), trial.place(w))
    left = _products(trial.fetch(jv), w)
    for found in trial.transport.allgather(jax.tree.map(np.asarray, jw_shared)):
        right = _products((v, v_shared), (trial.fetch(jw), found))
        tolerance = round_off(_widest_float()) * np.linalg.norm(np.concatenate([left, right]))
        assert abs(left.sum() - right.sum()) <= tolerance, (
            f"<J v, w> is {left.sum()}, and <v, J'w> is {right.sum()}"
        )


def _products(first: Any, second: Any) -> Any:
    pairs = zip(jax.tree.leaves(first), jax.tree.leaves(second), strict=True)
    return np.concatenate([(a.astype(complex) * b).real.ravel() for a, b in pairs])


def reduces_like_numpy(case: Case) -> None:
    """`sum`, `min` and `max` count each point once, and no ghost and no slack."""
    trial = trial_of(case)
    domain, stacks = trial.domain, trial.given(trial.wholes)
    for name, points in trial.each_field():
        owned = trial.spread(points.owned)
        stacks[name][owned] = trial.windows(trial.wholes[name])[owned]

    def reduce(state: Any) -> Any:
        return {
            name: {
                kind: getattr(domain, kind)(name, array)
                for kind in (["sum"] if jnp.iscomplexobj(array) else ["sum", "min", "max"])
            }
            for name, array in state.items()
        }

    results = jax.tree.map(np.asarray, quick_jit(reduce)(trial.place(stacks)))
    for name, points in trial.each_field():
        ends = zip(trial.lines, points.ghosts.values(), strict=True)
        without_ghosts: Any = (..., *(slice(a, line.padded - b) for line, (a, b) in ends))
        whole = trial.wholes[name][without_ghosts]
        inexact, dimensions = jnp.issubdtype(whole.dtype, jnp.inexact), range(-len(case.grid), 0)
        error_of_sum = round_off(whole.dtype) * np.sqrt(whole.size) if inexact else 0
        whole = whole.astype(complex if whole.dtype.kind == "c" else float)
        for found in trial.transport.allgather(results[name]):
            for kind, result in found.items():
                expected = getattr(np, kind)(whole, tuple(dimensions))
                tolerance = error_of_sum if kind == "sum" else 0
                assert np.all(abs(result.astype(whole.dtype) - expected) <= tolerance), (
                    f"the {kind} of {name} is {result}, and should be {expected}"
                )


PROPERTIES: tuple[Property, ...] = (
    equals_oracle,
    leaves_owned_untouched,
    is_idempotent,
    ignores_old_ghosts,
    is_independent_of_split,
    is_exact_for_linear_fields,
    passes_dot_product_test,
    reduces_like_numpy,
)
