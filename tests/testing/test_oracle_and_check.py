"""The oracle against numbers worked by hand, a seeded share of drawn cases, and `halo check`."""

import dataclasses
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import EXAMPLES
from support.command import halo as command
from support.folded import folds_and_transposes

import halo
from halo import testing
from halo.boundary import ghosts
from halo.declare import field as field_module
from halo.kernel.graph import constant
from halo.parallel import transport
from halo.schedule import fills
from halo.testing.models import case_for
from halo.testing.properties import PROPERTIES, is_exact_for_linear_fields
from halo.testing.run_walls import run_reads_oracle_ghosts


@pytest.mark.parametrize(
    ("at", "condition", "whole", "expected"),
    [
        ("h", halo.Dirichlet(1), [1, 2, 4], [0, 1, 1, 2, 4, -2, 0]),
        ("u", halo.Dirichlet("x"), [9, 2, 5, 9], [-5, -2, 0, 2, 5, 3, 1, 4]),
        ("h", halo.Neumann("2*t"), [1, 2, 4], [8, 3, 1, 2, 4, 6, 8]),
        ("u", halo.Neumann(1), [1, 2, 4, 8], [8, 4, 1, 2, 4, 8, 6, 6]),
        ("h", halo.Robin(2, 3, 8), [2, 2, 4], [4, 3, 2, 2, 4, 4, 4]),
        ("u", halo.Robin(1, 2, 3), [1, 2, 4, 8], [8, 4, 1, 2, 4, 8, -1, -8]),
        ("h", halo.FreeSlip(), [1, 2, 4], [2, 1, 1, 2, 4, 4, 2]),
    ],
)
def test_the_oracle_gives_what_was_worked_by_hand(at, condition, whole, expected):
    grid, field = halo.Grid(x=halo.Axis(3, (0, 3))), halo.Field(at=at, boundary={"x": condition})
    assert_allclose(testing.oracle(grid, field, np.array(whole, float), 2, t=1), expected)


@settings(max_examples=30)
@given(st.data())
def test_the_strategies_draw_only_what_a_domain_accepts(data):
    grid = data.draw(testing.grids(curved=data.draw(st.booleans())))
    field, width = data.draw(testing.fields(grid)), data.draw(testing.widths(grid))
    blocks = data.draw(testing.splits(grid, width))
    assert testing.Case(grid, {"a": field}, width, blocks=blocks).domain().blocks == blocks


def test_a_seeded_share_of_the_long_run():
    assert testing.check(examples=6, seed=1, properties=PROPERTIES[:4]) == 6


def test_a_seeded_share_of_the_curved_grids():
    seen = []
    testing.check(examples=6, curved=True, properties=PROPERTIES[:4], on_case=seen.append)
    axes = [line for case in seen for line in case.grid.values()]
    assert any(line.fold for line in axes)
    assert any(line.faces and not line.periodic for line in axes)


@settings(max_examples=30)
@given(testing.cases())
def test_unless_asked_the_strategies_draw_uniform_boxes(case):
    assert all(line.spacing > 0 and not line.fold for line in case.grid.values())
    assert case.grid.geometry == halo.Geometry()


@settings(max_examples=30)
@given(testing.cases(curved=True))
def test_a_case_prints_as_the_python_that_makes_it(case):
    assert vars(eval(repr(case))) == vars(case)


MODEL = """
grid: {x: {cells: 50, extent: [0, 1]}}
parameters: {lambda: 2}
fields:
  c: {boundary: {west: {neumann: inflow * dt}, east: {robin: {a: 1, b: lambda, value: sin(t)}}}}
  source: {initial: x}
define: {inflow: lambda + x}
tendencies: {c: laplacian(c) + source}
time: {dt: 1e-4, steps: 1, scheme: euler}
run: {backend: xla}
"""


@pytest.fixture
def model_file():
    Path("model.yaml").write_text(MODEL)
    return "model.yaml"


def test_a_model_s_conditions_carry_over_to_its_cases(model_file):
    case = case_for(halo.load(model_file), "serial")
    assert case.fields["c"].boundary["x"]["low"] == halo.Neumann("(lambda + x) * dt")
    assert case.fields["source"].boundary["x"]["low"] == halo.Keep()
    assert (case.width, case.parameters) == ({"x": (1, 1)}, {"lambda": 2, "dt": 1e-4})


def test_functions_in_boundary_values_are_written_out_and_a_number_stands_in_for_dt():
    model = halo.Model(
        halo.Grid(x=halo.Axis(4, (0, 2))),
        parameters={"k": 3},
        define={
            "twice(k)": "k + k",
            "ramp(a, axis)": "k * twice(a - 1) * twice(daxis)",
            "inflow": "ramp(t + dt, x)",
        },
        fields={"c": halo.Field(boundary={"x": halo.Dirichlet("inflow - twice(twice(k))")})},
        tendencies={"c": "diff(diff(c, x), x)"},
        time=halo.Time(dt="0.01 / (1 + amax(c))", until="amax(c) > 1"),
    )
    case = case_for(model, "serial")
    padded = testing.oracle(
        case.grid, case.fields["c"], np.zeros(4), t=5, parameters=case.parameters
    )
    assert padded[0] / 2 == 3 * 2 * (5 + case.parameters["dt"] - 1) * 2 * 0.5 - 12


@pytest.mark.long
def test_check_model_takes_steps_that_follow_the_state_and_external_functions():
    model = halo.Model(
        halo.Grid(x=halo.Axis(8, (0, 2))),
        external=["closure"],
        fields={"c": halo.Field(initial="x", boundary={"x": halo.Dirichlet("closure(t) + dt")})},
        tendencies={"c": "diff(diff(c, x), x) - closure(c)"},
        time=halo.Time(dt="0.01 / (1 + amax(c))", until="amax(c) > 1"),
        output=[halo.Output(path="a.zarr"), halo.Output(path="b.zarr")],
    )
    external = {"closure": lambda weights, a: a**2}
    assert testing.check_model(model, transport="serial", examples=1, external=external) == 2


def test_halo_check_passes_a_good_model(model_file):
    result = command("check", model_file, "--examples", 1)
    assert result.status == 0, result.stderr
    assert result.stdout == "model: all properties hold in 2 cases on shard_map\n"


def test_halo_check_prints_a_counterexample(model_file, monkeypatch):
    monkeypatch.setattr(ghosts, "mirror_distance", lambda *where: constant(where[-1]))
    result = command("check", model_file, "--transport", "serial")
    assert result.status == 1
    assert "equals_oracle fails" in result.stderr
    assert "halo.Axis(cells=2," in result.stderr


def test_steps_agree_catches_a_model_that_depends_on_its_split(model_file, monkeypatch):
    from halo_transports.serial import SerialTransport

    model = halo.load(model_file)
    monkeypatch.setattr(SerialTransport, "permute", lambda self, buffer, sources: buffer)
    with pytest.raises(AssertionError, match="after 3 steps, c"):
        testing.steps_agree(model)(testing.Case(model.grid, model.fields, blocks={"x": 2}))


def test_steps_agree_takes_a_model_whose_deep_halos_do_not_fit_the_case(model_file):
    model = halo.load(model_file, {"run.steps_per_exchange": 4})
    like, properties = case_for(model, "serial"), [testing.steps_agree(model)]
    assert testing.check(like, examples=1, min_blocks=4, properties=properties) == 1


def plant_in_the_run_s_walls(monkeypatch, spoil):
    """Change the layers of each wall's fill, wherever the scheduler looks the function up."""
    right = fills.wall_as_fill

    def faulty(*arguments, **keywords):
        fill = right(*arguments, **keywords)
        return dataclasses.replace(fill, layers=spoil(fill.layers))

    for name, module in list(sys.modules.items()):
        if name.startswith("halo.") and vars(module).get("wall_as_fill") is right:
            monkeypatch.setattr(module, "wall_as_fill", faulty)


def test_halo_check_catches_a_wall_that_is_wrong_only_in_a_run(model_file, monkeypatch):
    plant_in_the_run_s_walls(monkeypatch, lambda layers: tuple(each * -1 for each in layers))
    result = command("check", model_file, "--transport", "serial", "--examples", 1)
    assert result.status == 1
    assert result.stderr.count("ok  ") == 1  # the properties of a domain all hold
    assert "steps_agree(model) fails: a step reads c[-1] as" in result.stderr


@pytest.mark.long
def test_steps_agree_reads_every_layer_of_ghosts_on_the_model_s_back_end(monkeypatch):
    walls = {"y": halo.Dirichlet("x * t"), "west": halo.Neumann("y"), "east": halo.Robin(1, 2, 3)}
    model = halo.Model(
        halo.Grid(y=halo.Axis(4, (0, 4)), x=halo.Axis(7, (0, 7))),
        fields={"probe0": halo.Field(at="v", boundary=walls), "bare": halo.Field(at="v")},
        updates=[{"probe0": "laplacian(probe0, order=4) + bare"}],
        time=halo.Time(dt=1, steps=1, start=2),
        run=halo.Run(backend="native"),
    )
    case = testing.Case(model.grid, model.fields, blocks={"x": 2}, t=2.0)
    testing.steps_agree(model)(case)
    plant_in_the_run_s_walls(monkeypatch, lambda layers: layers[::-1])
    with pytest.raises(AssertionError, match=r"a step reads probe0\[-2, -2\]"):
        testing.steps_agree(dataclasses.replace(model))(case)


TRIPOLAR = """
grid:
  y: {cells: 6, faces: s + s**2, fold: true}
  x: {cells: 10, extent: [0, 360], periodic: true}
geometry: {scale: {y: width}}
inputs: {width: {file: width.npy, dims: [y, x]}}
fields:
  u: {at: u, boundary: {y: {neumann: x / 100 + dy}}}
  v: {at: v, boundary: {y: no_slip}}
updates: [{u: "shift(u, y, 1) + shift(u, y, -1)", v: "shift(shift(v, x, 1), y, 1)"}]
time: {dt: 1, steps: 1}
run: {backend: xla}
"""


@pytest.fixture
def tripolar_file():
    np.save("width.npy", np.random.default_rng(0).uniform(1, 2, (6, 10)))
    Path("tripolar.yaml").write_text(TRIPOLAR)
    return "tripolar.yaml"


@pytest.mark.long
def test_halo_check_passes_a_folded_model_whose_scale_is_an_input(tripolar_file):
    result = command("check", tripolar_file, "--transport", "serial", "--examples", 1)
    assert result.status == 0, result.stderr
    assert result.stdout == "tripolar: all properties hold in 2 cases on serial\n"


def test_linear_fields_cross_a_fold_whose_coordinates_are_rounded():
    grid = halo.Grid(y=halo.Axis(12, (-70, 90), fold=True), x=halo.Axis(4, (0, 360), periodic=True))
    fields = {"c": halo.Field(boundary={"y": "free_slip"})}
    time = halo.Time(dt=1, steps=1)
    model = halo.Model(grid, fields, time, dtype="float64", tendencies={"c": "laplacian(c)"})
    is_exact_for_linear_fields(case_for(model, "serial"))


def test_a_wrong_sign_in_a_run_s_fold_is_caught(tripolar_file, monkeypatch):
    monkeypatch.setattr(field_module, "fold_sign", lambda *_: 1)
    model = halo.load(tripolar_file)
    with pytest.raises(AssertionError, match=r"a step reads u\[6, 0\]"):
        run_reads_oracle_ghosts(model, case_for(model, "serial"))


def test_the_conditions_that_a_pole_and_a_coast_imply_are_checked_in_a_run():
    model = halo.Model(
        halo.Grid(y=halo.Axis(2, (0, 90)), x=halo.Axis(2, (0, 90)), geometry={"sphere": 1}),
        fields={"v": halo.Field(at="v"), "c": halo.Field(mask="x > 0", coast="no_slip")},
        tendencies={"c": "laplacian(c)"},
        time=halo.Time(dt=1, steps=1),
        run=halo.Run(backend="xla"),
    )
    case = case_for(model, "serial")
    assert case.fields["v"].boundary["y"] == {"low": halo.Keep(), "high": halo.FreeSlip()}
    assert case.fields["c"].boundary["y"] == {"low": halo.NoSlip(), "high": halo.NoSlip()}
    run_reads_oracle_ghosts(model, case)


@pytest.mark.long
def test_the_toy_package_adds_a_transport_that_conforms(monkeypatch, tmp_path):
    # What an installer would write for it.
    package = EXAMPLES / "toy_transport"
    project = tomllib.loads((package / "pyproject.toml").read_text())["project"]
    ((group, points),) = project["entry-points"].items()
    (record := tmp_path / "toy-0.dist-info").mkdir()
    (record / "METADATA").write_text(f"Name: {project['name']}\nVersion: 0\n")
    lines = [f"[{group}]", *(f"{name} = {target}" for name, target in points.items())]
    (record / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.setattr(sys, "path", [str(tmp_path), str(package), *sys.path])
    monkeypatch.setattr(transport, "_registered", transport._registered.__wrapped__)

    testing.check_transport("toy", {"x": 3}, examples=1)
    folds_and_transposes("toy", {"y": 2, "x": 3})
