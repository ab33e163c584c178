"""Land is a wall for a field with a coast."""

import jax
import numpy as np
import pytest
from support.geometries import after, evaluator, simulation

import halo

LINE = {"x": {"cells": 4, "extent": [0, 4]}}
LONG_LINE = {"x": {"cells": 24, "extent": [0, 24], "periodic": True}}
TWO_BASINS = "(2 < x < 12) or (13 < x < 22)"


def tracer(initial, mask, coast="free_slip", **others):
    return {"initial": initial, "mask": mask, "coast": coast, **others}


def test_points_and_reductions_use_only_the_water():
    sim = simulation(
        LINE,
        {"T": tracer(20, "x < 2")},
        points={"near": {"x": 1.9}},
        tendencies={"T": "inject(near)"},
        time={"scheme": "euler", "dt": 1, "steps": 1},
    )
    state = sim.initial_state()
    for text, value in {"sample(T, near)": 20, "amin(T)": 20, "amax(-T)": -20}.items():
        assert sim.evaluate(text, state) == pytest.approx(value, rel=1e-14)
    for text, value in {"mean(T)": 20, "sum(T + 1)": 42, "integral(avg(T, x))": 40}.items():
        assert sim.evaluate(text, state) == pytest.approx(value, rel=1e-14)
    assert sim.evaluate("integral(T)", sim.advance(state, 1)) == pytest.approx(41, rel=1e-14)


@pytest.mark.parametrize("use", ["sample", "inject", "evaluate"])
def test_a_point_with_only_land_around_it_is_refused(use):
    sections = {
        "sample": {"output": {"series": {"gauge": "sample(T, dry)"}}},
        "inject": {"tendencies": {"T": "inject(dry)"}},
        "evaluate": {},
    }[use]
    points = {"dry": {"x": [1, 2.5, 3]}}
    with pytest.raises(
        halo.InputError, match=r"points.dry: .* x = 2.5 \(and 1 more\) has only land"
    ):
        evaluator(LINE, {"T": tracer(20, "x < 2")}, points=points, **sections)("sample(T, dry)")


@pytest.mark.parametrize(
    "flux_form", ["laplacian(T)", "laplacian(T, order=6)", "diff(diff(T, x, order=4), x, order=4)"]
)
def test_each_basin_keeps_its_salt(flux_form):
    value = evaluator(LONG_LINE, {"T": tracer("35 + noise(1)", TWO_BASINS)})
    change = value(flux_form)
    assert abs(change[2:12]).max() > 0.1
    np.testing.assert_allclose([change[2:12].sum(), change[13:22].sum()], 0, atol=1e-12)


def test_wide_stencils_keep_their_order_in_open_water_and_lower_it_beside_land():
    fields = {"T": tracer("noise(1)", TWO_BASINS), "S": {"initial": "noise(1)"}}
    value = evaluator(LONG_LINE, fields)
    # Faces 3 and 11 are one cell from the coast, faces 4 and 10 two, and so on.
    for stencil, orders in (
        ("diff({}, x, order={})", (2, 4, 6)),
        ("avg({}, x, order={})", (2, 4, 6)),
    ):
        found = value(stencil.format("T", orders[-1]))
        for cells, order in enumerate(orders, start=1):
            faces = [2 + cells, 12 - cells]
            np.testing.assert_allclose(found[faces], value(stencil.format("S", order))[faces])
    found = value("upwind(T, 1, x, order=5)")
    for faces, order in (([3], 1), ([4, 11], 3), ([5, 10], 5)):
        np.testing.assert_allclose(found[faces], value(f"upwind(S, 1, x, order={order})")[faces])
    np.testing.assert_allclose(
        value("laplacian(T, order=4)")[4:10], value("laplacian(S, order=4)")[4:10]
    )


def test_advection_keeps_a_uniform_tracer_uniform():
    value = evaluator(
        LONG_LINE, {"T": tracer(35, TWO_BASINS), "u": {"at": "u", "initial": "noise(2)"}}
    )
    for face_value in ("upwind(T, u, x, order=3)", "upwind(T, u, x, order=5)", "weno(T, u, x)"):
        np.testing.assert_array_equal(value(face_value)[2:23], 35)


def test_weno_beside_a_coast_is_of_third_order_on_smooth_values():
    value = evaluator(LONG_LINE, {"T": tracer("1e-6 * x**2", TWO_BASINS)})
    # As cell means, the values are those of x**2 - 1/12.
    assert value("weno(T, 1, x)")[4] == pytest.approx(1e-6 * (16 - 1 / 12), rel=1e-5)


@pytest.mark.parametrize("coast", ["free_slip", "no_slip"])
def test_the_jet_in_a_basin_of_masks_is_the_jet_between_walls(coast):
    def run(faces, wet):
        grid = {"y": {"faces": faces}, "x": {"faces": [2 * each for each in faces]}}
        fields = {"h": {"initial": "10 + sin(x + y)"}, "u": {"at": "u"}, "v": {"at": "v"}}
        for name, field in fields.items():
            condition = "free_slip" if name == "h" else coast
            field |= {"mask": wet, "coast": condition} if wet else {}
            field["boundary"] = dict.fromkeys("xy", condition)
        define = {
            "q": "(sin(y*pi/180) + curl(x=u, y=v)) / avg(h, x, y)",
            "energy": "h + (avg(u**2, x) + avg(v**2, y)) / 2",
        }
        tendencies = {
            "h": "-div(x=avg(h, x) * u, y=avg(h, y) * v)",
            "u": "-diff(energy, x) + avg(q * avg(avg(h, y) * v, x), y) + laplacian(u)",
            "v": "-diff(energy, y) - avg(q * avg(avg(h, x) * u, y), x) + laplacian(v)",
        }
        sections = {"geometry": {"sphere": 60}, "define": define, "tendencies": tendencies}
        return after(simulation(grid, fields, dt=0.05, **sections), 4)

    faces = [30, 31, 33, 34.5, 36, 39]
    walled = run(faces, None)
    masked = run([27, *faces, 39.5, 41], "30 < y < 39 and 60 < x < 78")
    for name, values in walled.items():
        inside = masked[name][1 : 1 + values.shape[0], 1 : 1 + values.shape[1]]
        assert abs(values).max() > 1e-3
        np.testing.assert_allclose(inside, values, rtol=0, atol=1e-13)


def test_a_free_slip_flow_has_no_vorticity_on_a_staircase():
    grid = {name: {"cells": 6, "extent": [0, 6], "periodic": True} for name in "yx"}
    fields = {
        "u": tracer("noise(1)", "avg(sea, x) == 1", at="u"),
        "v": tracer("noise(2)", "avg(sea, y) == 1", at="v"),
    }
    value = evaluator(grid, fields, define={"sea": "abs(x - 3) + abs(y - 3) > 2"})
    touches_land, vorticity = value("avg(sea, x, y) < 1 + 0 * avg(u, y)"), value("curl(x=u, y=v)")
    np.testing.assert_array_equal(vorticity != 0, touches_land == 0)
    assert value("integral(1 + 0 * avg(u, x))") == 36 - 12


def test_a_mask_sees_the_land_of_a_field_with_a_coast():
    fields = {
        "depth": tracer("5 * (x < 3)", "depth > 0"),
        "u": tracer(1, "avg(depth > 0, x) == 1", at="u"),
    }
    np.testing.assert_array_equal(evaluator(LINE, fields)("u"), [0, 1, 1, 0, 0])


def test_a_dipole_beside_a_coast_adds_nothing():
    fields = {"c": tracer("diff(inject(p), x)", "x < 3")}
    c = evaluator(LINE, fields, points={"p": {"x": 2.8}})("c")
    np.testing.assert_allclose(c, [0, 1, -1, 0], atol=1e-14)


def test_a_coast_follows_its_parameter_and_has_a_gradient():
    sim = simulation(
        LINE,
        {"T": tracer("x**2", "x < shore")},
        parameters={"shore": 2, "k": 0.25},
        updates=[{"T": "T + k * laplacian(T)"}],
    )
    state = sim.initial_state(parameters={"shore": 3})
    assert sim.evaluate("amax(T)", state) == 6.25
    assert sim.evaluate("amax(T)", sim.advance(state, 0, {"shore": 2})) == 2.25
    peak = jax.grad(lambda k: sim.evaluate("amax(T)", sim.advance(state, 1, {"k": k})))(0.25)
    assert peak == pytest.approx(2.25 - 6.25)


def test_a_coast_needs_a_mask():
    with pytest.raises(halo.InputError, match="coast: a coast is the edge of a mask"):
        halo.Field(coast=halo.NoSlip())


@pytest.mark.parametrize("east", [0, 1])
def test_a_wall_keeps_its_flux_beside_land_whatever_the_other_wall_holds(east):
    walls = {"west": {"neumann": 5}, "east": {"dirichlet": east}}
    pond = tracer(1, "abs(x - 1) > 0.5", "no_slip", at="u", boundary=walls)
    sim = simulation(LINE, {"p": pond})
    assert sim.evaluate("laplacian(p)", sim.initial_state())[0] == pytest.approx(8)
