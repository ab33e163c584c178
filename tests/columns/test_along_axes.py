"""Known values of the functions along an axis, and of fields that lack one."""

import numpy as np
import pytest
from support.small_models import fields_after, line, simulate, values_of

import halo
from halo import ops

FACES = np.array([-8.0, -4, -3, -1, -0.5, 0])
DZ = np.diff(FACES)[:, None]
GRID = {"z": {"faces": FACES.tolist()}, "x": line(3)}
T = np.array([[3.0, 1, 4], [1, 5, 9], [2, 6, 5], [3, 5, 8], [9, 7, 9]])
W = np.arange(18.0).reshape(6, 3) ** 2
GIVEN = {"T": {"initial": T, "boundary": {"z": {"dirichlet": 0}}}, "w": {"at": "w", "initial": W}}


def from_below(values):
    return np.pad(np.cumsum(values * DZ, 0), [(1, 0), (0, 0)])


def computed(cases, given, **how):
    """Each expression, as the initial value of a field that is declared as its case says."""
    fields = {f"r{n}": cases[text][0] | {"initial": text} for n, text in enumerate(cases)}
    found = fields_after(0, GRID, given | fields, **how)
    return {text: found[name] for text, name in zip(cases, fields, strict=True)}


ROW, COLUMN, NUMBER, ON_FACES = {"axes": ["x"]}, {"axes": ["z"]}, {"axes": []}, {"at": "w"}
KNOWN = {
    "sum(T, z)": (ROW, [18, 24, 35]),
    "amin(T, z)": (ROW, [1, 1, 4]),
    "amax(T, x)": (COLUMN, [4, 9, 6, 8, 9]),
    "integral(T, z)": (ROW, [23, 27, 43.5]),
    "mean(T, z)": (ROW, np.array([23, 27, 43.5]) / 8),
    "integral(T, x, z)": (NUMBER, 93.5),
    "integral(integral(T, z))": (NUMBER, 93.5),
    "integral(w, z)": (ROW, np.trapezoid(W, FACES, axis=0)),
    "amax(w, z)": (ROW, W[-1]),
    "integral(amax(T, z), z)": (ROW, [72, 56, 72]),
    "cumint(T, z, low)": (ON_FACES, from_below(T)),
    "cumint(T, z, high)": (ON_FACES, [23, 27, 43.5] - from_below(T)),
    "cumint(1, z, high)": (COLUMN | ON_FACES, -FACES),
    "diff(cumint(T, z, low), z)": ({}, T),
    "edge(T, z, low)": (ROW, T[0]),
    "edge(w, z, high)": (ROW, W[-1]),
    "edge(T * z, z, low)": (ROW, -6 * T[0]),
    "edge(z, z, low)": (NUMBER, -8),
    "edge(shift(T, z, -1), z, high)": (ROW, T[-2]),
    "edge(diff(T, z), z, high)": (ROW, -4 * T[-1]),
    "edge(edge(T, x, high), z, low)": (NUMBER, 4),
    "T - mean(T, x)": ({}, T - T.mean(1, keepdims=True)),
}


@pytest.mark.parametrize(
    ("blocks", "backend", "dtype"),
    [
        (1, "native", "float32"),
        ({"z": 4, "x": 2}, "xla", "float64"),
        pytest.param({"z": 3}, "native", "float64", marks=pytest.mark.long),
    ],
)
def test_each_function_has_its_known_values(blocks, backend, dtype):
    found = computed(KNOWN, GIVEN, blocks=blocks, backend=backend, dtype=dtype)
    for text, (_, expected) in KNOWN.items():
        assert found[text].shape == np.shape(expected), text
        np.testing.assert_allclose(found[text], expected, 20 * np.finfo(dtype).eps, err_msg=text)


def test_land_is_left_out_and_a_dry_line_gives_zero():
    """The first column is dry, and the second has three wet cells."""
    sea = "z > -3 * (x - 0.5) and x > 1"
    given = {
        "T": {"initial": T, "mask": sea, "coast": "free_slip"},
        "v": {"initial": T, "mask": "x > 1", "coast": "no_slip"},
        "level": COLUMN | {"initial": 2, "mask": "z > -1", "coast": "free_slip"},
        "row": ROW | {"initial": 3, "mask": "x > 2", "coast": "free_slip"},
    }
    wet = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 1], [0, 1, 1], [0, 1, 1]])
    on_x_faces = ROW | {"at": "u"}
    cases = {
        "integral(T + 1, z)": (ROW, [0, 21, 31.5]),
        "mean(T, z)": (ROW, [0, 6, 27.5 / 4]),
        "amin(T, z)": (ROW, [0, 5, 5]),
        "amax(-T, z)": (ROW, [0, -5, -5]),
        "cumint(T + 1, z, low)": (ON_FACES, from_below((T + 1) * wet)),
        "edge(T, z, low)": (ROW, [0, 0, 0]),
        "mean(edge(T, z, high))": (NUMBER, 8),
        # Beyond a wall without slip, the least value is the greatest one's mirror image.
        "avg(amin(v, z), x) * (x > 0.5)": (on_x_faces, [0, (1 - 7) / 2, 2.5, (4 - 9) / 2]),
        "mean(level * row)": (NUMBER, 6),
    }
    found = computed(cases, given, blocks={"z": 2})
    for text, (_, expected) in cases.items():
        np.testing.assert_allclose(found[text], expected, 1e-14, 1e-14, err_msg=text)


def test_float32_adds_up_products_that_it_cannot_hold():
    fields = {
        "T": {"initial": 1e-20},
        "below": {"at": "w", "initial": "1e45 * cumint(T, z, low)"},
        "total": NUMBER | {"initial": "1e45 * integral(T, z)"},
    }
    found = fields_after(0, {"z": {"faces": [0, 1e-25, 3e-25]}}, fields, dtype="float32")
    np.testing.assert_allclose([*found["below"], found["total"]], [0, 1, 3, 3], 1e-6)


@pytest.mark.long
@pytest.mark.parametrize("method", ["transform", "multigrid", "krylov"])
def test_a_surface_with_a_free_constant_is_solved_for_across_the_axis_that_it_lacks(method):
    grid = {"y": line(6), "z": line(4), "x": line(8, periodic=True)}
    mode = "cos(pi * y/6) * sin(pi * x/4)"
    solve = f"solve(laplacian(p) == mean(T, z), method={method}, tolerance=1e-12)"
    fields = {
        "T": {"initial": f"z * {mode} + 1"},
        "p": {"axes": ["x", "y"], "boundary": {"y": "free_slip"}},
        "mode": {"axes": ["x", "y"], "initial": mode},
    }
    found = fields_after(0, grid, fields, {"z": 2, "x": 3}, constraints=[{"p": solve}])
    eigenvalue = -4 * (np.sin(np.pi / 12) ** 2 + np.sin(np.pi / 8) ** 2)
    np.testing.assert_allclose(found["p"], 2 * found["mode"] / eigenvalue, atol=1e-10)


def test_noise_has_the_axes_of_its_field_on_any_split():
    fields = {"row": ROW | {"initial": "noise(3)"}, "copy": {"initial": "row"}}
    grid = {"z": line(4), "x": line(400)}
    whole, split = (fields_after(0, grid, fields, blocks) for blocks in (1, {"z": 2, "x": 3}))
    assert whole["row"].std() == pytest.approx(1, abs=0.1)
    np.testing.assert_allclose(split["copy"], np.tile(whole["row"], (4, 1)), 1e-14)


def test_old_may_hold_a_function_of_the_whole_unknown():
    solve = "solve(2 * T == old(mean(T, x) + amax(T)))"
    found = fields_after(1, GRID, {"T": {"initial": T}}, updates=[{"T": solve}])
    np.testing.assert_allclose(found["T"], np.tile(T.mean(1, keepdims=True) + 9, 3) / 2)


def test_a_chain_of_wall_faces_holds_in_the_state_and_in_a_mask():
    def on_faces(value, **keys):
        return {"at": "u", "initial": 1, "boundary": {"east": {"dirichlet": value}}, **keys}

    fields = {
        "last": on_faces("2 * middle"),
        "middle": on_faces("first + T"),
        "first": on_faces("x"),
        "T": {"initial": T},
        "masked": {"initial": 1, "mask": "avg(last, x) > 10"},
    }
    found = fields_after(0, GRID, fields, blocks={"x": 2})
    np.testing.assert_array_equal(found["last"][:, -1], 2 * (3 + T[:, -1]))
    np.testing.assert_array_equal(found["masked"][:, -1], [0, 1, 0, 1, 1])


def test_a_model_of_python_objects_is_the_model_of_its_file():
    z = ops.symbols("z")
    heat = halo.Field(initial="z * x")
    surface = halo.Field(axes=["x"], initial=ops.edge(heat, z, "high"))
    flux = halo.Definition(ops.diff(heat, z), boundary={z: halo.Dirichlet(surface - heat)})
    model = halo.Model(
        halo.Grid(z=halo.Axis(4, (0, 4)), x=halo.Axis(2, (0, 2))),
        fields={"heat": heat, "surface": surface},
        define={"flux": flux},
        updates=[{surface: ops.integral(ops.diff(flux, z), z)}],
        time=halo.Time(dt=1, steps=1),
        dtype="float64",
    )
    halo.save(model, "model.yaml")
    assert halo.load("model.yaml") == model
    simulation = halo.Simulation(model, backend="xla")
    state = simulation.advance(simulation.initial_state(), 1)
    assert simulation.gather(state)["surface"].tolist() == [-1.5, -4.5]
    above = ops.amax(ops.cumint(heat, z, "high"), "x")
    assert simulation.evaluate(above, state).tolist() == [12, 11.25, 9, 5.25, 0]


def test_a_model_may_use_the_new_words_as_its_own_names():
    fields = {"edge": {"initial": "z"}, "low": {"initial": 2}, "axes": {}}
    simulation = simulate(
        {"z": line(2)},
        fields,
        parameters={"high": 10},
        define={"cumint": "edge * low + high"},
        updates=[{"axes": "cumint + edge(edge, z, high)"}],
    )
    found = simulation.gather(simulation.advance(simulation.initial_state(), 1))
    assert found["axes"].tolist() == [12.5, 14.5]


@pytest.mark.parametrize("floor", ["-2", "-2 - y / 100", "-2 - y / 100 - x / 100"])
def test_the_axes_of_a_result_do_not_depend_on_the_coordinates_that_a_formula_names(floor):
    grid = {"z": {"cells": 4, "extent": [-4, 0]}, "y": line(5), "x": line(3)}
    simulation = simulate(grid, {"T": {}}, define={"depth": f"integral(z > {floor}, z)"})
    state = simulation.initial_state()
    assert simulation.evaluate("depth", state).tolist() == [[2] * 3] * 5
    assert simulation.evaluate("integral(depth)", state) == 2 * 5 * 3
    assert simulation.evaluate("integral(depth * T**0)", state) == 2 * 4 * 5 * 3
    assert simulation.evaluate("integral(edge(x, z, high))", state) == 5 * 4.5


def test_on_a_sphere_a_zonal_mean_gains_no_latitude_from_its_weights():
    grid = {"y": {"cells": 3, "extent": [0, 60]}, "x": line(4)}
    fields = {"row": {"axes": ["x"], "initial": "x"}}
    assert values_of(["mean(row)"], grid, fields, geometry={"sphere": 5}) == [2]
