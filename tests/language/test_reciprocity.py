"""In a field's equation, `inject` is the transpose of `sample`, whatever the walls' conditions."""

import random

import jax
import numpy as np
import pytest
from support.small_models import fields_after, line, model_of, simulate

from halo.kernel.graph import reads
from halo.model import program_of

# A stencil on the source, and its transpose, which is applied to the field.
STENCILS = [
    ("{a}", "{a}"),
    ("diff({a}, {x})", "-diff({a}, {x})"),
    ("avg({a}, {x}, order=4)", "avg({a}, {x}, order=4)"),
    ("laplacian({a})", "laplacian({a})"),
    ("shift(k * {a}, {x}, 2)", "k * shift({a}, {x}, -2)"),
    ("diff(diff({a}, {x}), {y})", "diff(diff({a}, {x}), {y})"),
]


def drawn_case(seed):
    """A grid, a field with homogeneous conditions, points by its walls, and a pair of stencils."""
    draw = random.Random(seed)
    names = "zyx"[-1 - seed % 3 :]
    grid = {
        name: {
            "cells": draw.randint(6, 8),
            "extent": [0, draw.uniform(3, 9)],
            "periodic": draw.random() < 0.15,
        }
        for name in names
    }

    def condition():
        robin = {"robin": {"a": f"1 + k * sin({' + '.join(names)} + t) / 2", "b": "2 + k"}}
        return draw.choice([{"dirichlet": 0}, {"neumann": 0}, "free_slip", robin, robin])

    def coordinate(end):
        return draw.choice([0, end, draw.uniform(0, 0.2), end - draw.uniform(0, 0.2), end / 3])

    field = {
        "at": [name for name in names if draw.random() < 0.5],
        "boundary": {
            name: {"low": condition(), "high": condition()}
            for name in names
            if not grid[name]["periodic"]
        },
    }
    count = draw.choice([2, 7])
    points = {n: [coordinate(grid[n]["extent"][1]) for _ in range(count)] for n in names}
    x, y = draw.choice(names), draw.choice(names)
    stencils = [text.format(a="{}", x=x, y=y) for text in STENCILS[seed // 3 % len(STENCILS)]]
    return grid, field, points, stencils, {draw.choice(names): draw.choice([1, 2])}


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[] if n < 15 else pytest.mark.long) for n in range(72)]
)
def test_a_source_is_the_transpose_of_a_receiver(seed):
    grid, field, points, (stencil, transpose), blocks = drawn_case(seed)
    amplitude = f"2 + cos({' + '.join(grid)})"
    source = stencil.format(f"inject(p, {amplitude})")
    series = {
        "received": f"sum(({amplitude}) * sample({transpose.format('f')}, p))",
        "sent": "integral(f * g)",
    }
    simulation = simulate(
        grid,
        {"f": field | {"initial": "noise(1)"}, "g": field | {"initial": source}},
        blocks=blocks,
        backend="native" if seed % 9 == 4 else "xla",
        parameters={"k": 0.7},
        points={"p": points},
        time={"start": 0.4, "dt": 1, "steps": 1},
        output={"series": series},
    )
    _, found = simulation.record(simulation.initial_state(), 0)
    np.testing.assert_allclose(found["sent"], found["received"], 1e-11, 1e-12)


def test_steady_diffusion_is_the_same_with_source_and_gauge_swapped():
    walls = {"boundary": {"x": {"dirichlet": 0}}}
    simulation = simulate(
        {"x": line(8)},
        {"a": walls, "b": walls},
        points={"near": {"x": 0.1}, "far": {"x": 4.5}},
        define={"heating": "inject(near)"},
        tendencies={"a": "laplacian(a) + heating", "b": "laplacian(b) + inject(far)"},
        time={"dt": 0.25, "steps": 1000, "scheme": "euler"},
    )
    state = simulation.advance(simulation.initial_state(), 1000)
    for text in ("sample(a, far)", "sample(b, near)"):
        np.testing.assert_allclose(simulation.evaluate(text, state), 0.04375, 1e-12)


def test_a_source_keeps_its_integral_where_no_rule_applies():
    walls = {"boundary": {"west": {"dirichlet": 0}}}
    found = fields_after(
        1,
        {"x": line(4)},
        {"a": walls, "total": walls},
        points={"p": {"x": [0.25, 3.75]}},
        updates=[{"a": "inject(p)", "total": "integral(inject(p))"}],
    )
    assert found["a"].tolist() == [0.5, 0, 0, 1]
    assert found["total"].tolist() == [2] * 4


def test_a_source_within_a_flux_is_folded_unless_the_flux_has_its_own_say():
    walls = {"boundary": {"x": {"dirichlet": 0}}}
    equations = {
        "alone": "diff(inject(p), x)",
        "in_a_sum": "diff(x + inject(p), x) - 1",
        "weighted": "diff(inject(p) * (1 + x), x)",
        "walled": "diff(flux, x)",
    }
    found = fields_after(
        0,
        {"x": line(3)},
        {name: walls | {"initial": text} for name, text in equations.items()},
        points={"p": {"x": 0.25}},
        define={"flux": {"expression": "inject(p)", "boundary": {"x": "no_slip"}}},
    )
    assert found["alone"].tolist() == found["in_a_sum"].tolist() == [-1.25, -0.25, 0]
    assert found["weighted"].tolist() == [-1, -0.5, 0]
    assert found["walled"].tolist() == [0.25, -0.25, 0]


def test_a_ghost_that_mirrors_a_ghost_is_folded_twice():
    walls = {"west": {"dirichlet": 0}, "east": {"neumann": 0}}
    field = {"boundary": walls, "initial": "laplacian(inject(p), order=4)"}
    found = fields_after(0, {"x": line(1)}, {"a": field}, points={"p": {"x": 0.5}})
    # These walls extend a cell that holds 1 to -1, -1, 1, 1, -1.
    expected = np.dot([-1, -1, 1, 1, -1], [-1 / 12, 4 / 3, -5 / 2, 4 / 3, -1 / 12])
    np.testing.assert_allclose(found["a"], expected, 1e-13)


def test_conditions_add_nothing_to_a_source_far_from_the_walls():
    def graph(boundary):
        model = model_of(
            {"x": line(8)},
            {"a": {"boundary": boundary}},
            points={"p": {"x": 1.5}},
            tendencies={"a": "diff(inject(p, t), x) + inject(p)"},
        )
        return str([each.name for each in reads(program_of(model).step[0].graphs).values()])

    assert graph({"x": {"robin": {"a": 1, "b": 1}}}) == graph({})


@pytest.mark.parametrize(("backend", "copies"), [("native", 1), ("xla", 5)])
def test_the_fold_follows_time_and_parameters_on_deep_halos_and_has_a_gradient(backend, copies):
    simulation = simulate(
        {"x": line(13)},
        {"a": {"boundary": {"x": {"robin": {"a": "k * (1 + t)", "b": 1}}}}, "b": {}},
        blocks=2,
        backend=backend,
        parameters={"k": 0.5},
        points={"p": {"x": [0.25, 12.75] * copies}},
        tendencies={"a": "inject(p)", "b": "laplacian(a)"},
        run={"steps_per_exchange": 2},
    )

    def total(k):
        state = simulation.advance(simulation.initial_state(), 4, {"k": k})
        return simulation.evaluate("integral(a)", state) / (2 * copies)

    # A quarter of the weight is on the ghost, which is (2 - a) / (2 + a) times its mirror image.
    a = 0.5 * np.arange(1, 5)
    value, slope = jax.value_and_grad(total)(0.5)
    np.testing.assert_allclose(value, np.sum(0.75 + 0.25 * (2 - a) / (2 + a)), 1e-13)
    np.testing.assert_allclose(slope, np.sum(-2 * a / (2 + a) ** 2), 1e-13)


@pytest.mark.parametrize("backend", ["native", "xla"])
@pytest.mark.parametrize(("spacing", "amplitude"), [(1e-15, 1e-30), (1e15, 1e30)])
def test_a_density_is_right_in_float32_where_the_volume_is_not(spacing, amplitude, backend):
    walls = {"boundary": dict.fromkeys("zyx", "no_slip")}
    sources = {
        "few": "inject(one, q)",
        "many": "inject(five, q / 5)",
        "few_data": "inject(one, w)",
        "many_data": "inject(five, w / 5)",
        "few_in_time": "inject(one, q * cos(t))",
        "few_numbers": f"inject(one, {spacing**3})",
        "many_numbers": f"inject(five, {spacing**3 / 5})",
    }
    found = fields_after(
        1,
        {axis: {"cells": 2, "extent": [0, 2 * spacing]} for axis in "zyx"},
        dict.fromkeys(sources, walls),
        backend=backend,
        dtype="float32",
        parameters={"q": amplitude},
        inputs={"w": {"array": np.full(2, amplitude), "dims": ["time"]}},
        points={
            name: {axis: [spacing / 4] * count for axis in "zyx"}
            for name, count in (("one", 1), ("five", 5))
        },
        tendencies=sources,
    )
    for name, values in found.items():
        density = 1 if "numbers" in name else amplitude / spacing**3
        np.testing.assert_allclose(values.ravel(), [density / 8, *[0] * 7], 1e-6, err_msg=name)
