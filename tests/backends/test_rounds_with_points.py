"""Sources, series and gradients in rounds of several steps agree with single steps."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import halo
from halo.schedule.summary import summarise

# Some sources share a cell, and some points lie on a wall, in a corner or across the wrap.
SHOT = """
    grid: {y: {cells: 31, extent: [0, 31]}, x: {cells: 29, extent: [0, 29], periodic: true}}
    parameters: {leak: 0.3, gain: 1.5}
    fields:
      p:
        initial: sin(y / 3) * cos(2*pi * x / 29)
        boundary: {y: {low: {dirichlet: gain * sin(t)}, high: {robin: {a: leak, b: 1, value: t}}}}
      old: {initial: p, boundary: {y: {neumann: 0}}}
      c: {initial: 1 + y / 60, boundary: {y: {neumann: 0}}}
    points:
      sources: {y: [0.1, 15.4, 15.6, 15.6, 30.9, 8], x: [0.1, 14.9, 14.8, 14.8, 28.9, 3]}
      receivers: {y: [31, 0, 15.9, 16.1, 7], x: [28.8, 0, 15, 14.6, 3.2]}
    define:
      force: c**2 * laplacian(p, order=4) + inject(sources, gain * cos(t + x)) - tanh(p)
    updates:
      - p: 2*p - old + dt**2 * force
        old: p
    time: {dt: 0.25, steps: 11}
    output:
      path: shot.zarr
      every: 4
      fields: [p]
      series:
        trace: sample(p, receivers)
        flux: sample(c * avg(diff(p, y), y) * old, receivers) * cos(t)
        total: sum(sample(p, sources)**2)
    """
STEPS = 11
SPLIT = {"transport": "shard_map", "blocks": {"y": 2, "x": 2}}


def shot(steps_per_exchange, settings=None, **where):
    Path("shot.yaml").write_text(SHOT)
    settings = {"run.steps_per_exchange": steps_per_exchange, **(settings or {})}
    where = {"transport": "serial", "backend": "native"} | where
    return halo.Simulation(halo.load("shot.yaml", settings), **where)


def recorded(simulation, points=None):
    state, series = simulation.record(simulation.initial_state(points=points), STEPS)
    return simulation.gather(state) | {name: np.asarray(each) for name, each in series.items()}


def steps_in_a_run(simulation):
    return summarise(simulation._engine.stepper.schedule)["steps_per_exchange"]


def test_the_series_have_the_same_bits_in_rounds():
    expected = recorded(shot(1))
    assert all(np.ptp(each) > 0.1 for each in expected.values())
    for steps, where in ((4, {}), (3, SPLIT)):
        simulation = shot(steps, **where)
        assert steps_in_a_run(simulation) == steps
        np.testing.assert_equal(recorded(simulation), expected)
    output = simulation.run(progress=False)
    for name in ("trace", "flux", "total"):
        np.testing.assert_array_equal(output[name], expected[name])


@pytest.mark.long
def test_xla_takes_rounds_with_points_too():
    expected = recorded(shot(1))
    for name, values in recorded(shot(3, backend="xla", **SPLIT)).items():
        np.testing.assert_allclose(values, expected[name], rtol=1e-4, atol=1e-4)


def test_sources_at_given_positions_have_the_same_bits_in_rounds():
    points = {"sources": {"y": [1, 30, 15.6, 15.6, 31, 2], "x": [0, 28.9, 14.7, 14.7, 3, 9]}}
    settings = {"output.series": {"trace": "sample(p, receivers)"}}
    expected = recorded(shot(1, settings), points)
    np.testing.assert_equal(recorded(shot(3, settings, **SPLIT), points), expected)


def test_a_round_that_records_makes_no_array_for_each_of_its_steps():
    simulation = shot(16)
    record = jax.jit(simulation.record, static_argnums=1)
    program = record.lower(simulation.initial_state(), 64).as_text()
    rows, columns = simulation._engine.blocks.storage.shape
    assert f"<{rows}x{columns}xf32>" in program
    assert f"<16x{rows}x{columns}xf32>" not in program


def test_a_sample_on_a_walls_face_reads_the_ghost_beyond_it():
    settings = {"output.series": {"slope": "sample(diff(old, y), receivers)"}}
    settings |= {"fields.old.boundary": {"y": {"neumann": 2}}}
    slope = recorded(shot(4, settings))["slope"]
    np.testing.assert_allclose(abs(slope[:, :2]), 2, rtol=1e-5)  # these two lie on the walls


def test_a_series_of_the_whole_grid_takes_single_steps():
    assert steps_in_a_run(shot(4, {"output.series.mass": "sum(p)"})) == 1


def misfit(simulation):
    def of(c, parameters):
        start = simulation.initial_state({"c": c}, parameters)
        state, series = simulation.record(start, STEPS)
        return simulation.evaluate("sum(p**2)", state) + sum(map(jnp.sum, series.values()))

    return of


def differences(function, arguments, direction, width=1e-6):
    """The slope along a direction, by a central difference."""
    ahead, behind = (
        function(*jax.tree.map(lambda a, d: a + by * d, arguments, direction))  # noqa: B023
        for by in (width, -width)
    )
    return (ahead - behind) / (2 * width)


def arguments_and_direction():
    generator = np.random.default_rng(0)
    arguments = (1 + generator.random((31, 29)) / 4, {"leak": 0.3, "gain": 1.5})
    return arguments, (generator.normal(size=(31, 29)), {"leak": 0.7, "gain": -0.4})


def dot(a, b):
    return sum(map(np.vdot, jax.tree.leaves(a), jax.tree.leaves(b)))


@pytest.mark.parametrize("where", [{}, pytest.param(SPLIT, marks=pytest.mark.long)])
def test_derivatives_through_rounds_are_the_slopes(where):
    function = misfit(shot(3, {"dtype": "float64"}, **where))
    arguments, direction = arguments_and_direction()
    expected = differences(jax.jit(function), arguments, direction)
    gradient = jax.jit(jax.grad(function, (0, 1)))(*arguments)
    np.testing.assert_allclose(dot(gradient, direction), expected, rtol=1e-7)
    np.testing.assert_allclose(jax.jvp(function, arguments, direction)[1], expected, rtol=1e-7)


@pytest.mark.long
def test_a_second_derivative_through_rounds_is_the_slope_of_the_gradient():
    gradient = jax.jit(jax.grad(misfit(shot(3, {"dtype": "float64"}))))
    arguments, direction = arguments_and_direction()
    expected = differences(gradient, arguments, direction)
    np.testing.assert_allclose(jax.jvp(gradient, arguments, direction)[1], expected, atol=1e-5)


@pytest.mark.long
def test_gradients_through_rounds_under_vmap_are_those_of_each_member():
    gradient = jax.grad(misfit(shot(3, {"dtype": "float64"})))
    (c, parameters), _ = arguments_and_direction()
    together = jax.jit(jax.vmap(gradient, (0, None)))(np.stack([c, c[::-1]]), parameters)
    alone = [jax.jit(gradient)(each, parameters) for each in (c, c[::-1])]
    np.testing.assert_allclose(together, alone, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    "equations",
    [
        {"tendencies": {"c": "inject(wells, gain * t)"}},  # two stages of rk4 have one time
        {"updates": [{"c": "c + dt * inject(wells, gain * (t + dt/2)) / 2"}] * 2},
    ],
)
def test_a_source_that_two_stages_read_has_its_whole_derivative(equations):
    model = halo.Model(
        halo.Grid(x=halo.Axis(20, (0, 20))),
        parameters={"gain": 1},
        fields={"c": halo.Field()},
        points={"wells": {"x": [2, 5, 8.2, 11, 14]}},
        time=halo.Time(
            dt=0.25, steps=8, **({"scheme": "rk4"} if "tendencies" in equations else {})
        ),
        run=halo.Run(steps_per_exchange=4),
        **equations,
    )
    simulation = halo.Simulation(model, transport="serial", backend="native")

    def total(gain):
        state = simulation.advance(simulation.initial_state(parameters={"gain": gain}), 8)
        return simulation.evaluate("integral(c)", state)

    assert jax.jit(jax.grad(total))(1.0) == pytest.approx(5 * 2**2 / 2, rel=1e-6)


@pytest.mark.long
def test_a_gap_under_a_mask_spoils_no_second_derivative_through_rounds():
    def curvature(steps_per_exchange):
        rate = np.where(np.arange(14) == 6, np.nan, np.ones((9, 14)))
        model = halo.Model(
            halo.Grid(y=halo.Axis(9, (0, 9)), x=halo.Axis(14, (0, 14))),
            dtype="float64",
            parameters={"a": 0.3},
            inputs={"w": halo.Data(array=rate, dims=["y", "x"])},
            fields={"c": halo.Field(initial="1 + x / 9", mask="abs(x - 6.5) > 0.5")},
            tendencies={"c": "-a * tanh((w*w + w*x + 3*y) * (w + 1) * c / 100) * c"},
            time=halo.Time(dt=0.1, steps=7, scheme="euler"),
            run=halo.Run(steps_per_exchange=steps_per_exchange),
        )
        simulation = halo.Simulation(model, transport="serial", backend="native")

        def total(a):
            state = simulation.advance(simulation.initial_state(parameters={"a": a}), 7)
            return simulation.evaluate("sum(c**2)", state)

        return float(jax.jit(jax.grad(jax.grad(total)))(0.3))

    assert curvature(3) == pytest.approx(curvature(1), rel=1e-9)
