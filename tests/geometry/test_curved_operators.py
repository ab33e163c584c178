"""Each operator is of second order on each geometry, and keeps the identities of calculus."""

import math

import numpy as np
import pytest
from support.geometries import c_grid, evaluator, simulation

import halo
from halo.grid.axes import every_face


def axis(cells, low, high, **others):
    return {"cells": cells, "extent": [low, high], **others}


def stretched(cells):
    x = {"cells": cells, "faces": "2*pi*s + 0.4*sin(2*pi*s)", "periodic": True}
    return {"y": {"cells": cells, "faces": "1 + (exp(2*s) - 1)/4"}, "x": x}


def sphere(cells):
    return {"y": axis(cells, -90, 90), "x": axis(cells, 0, 360, periodic=True)}


def ring(cells):
    return {"y": axis(cells, 1, 2), "x": axis(cells, 0, 2 * np.pi, periodic=True)}


# The grid, its geometry, and a function for the lengths of a unit of x and of y, and the thickness.
GEOMETRIES = {
    "stretched": (stretched, {}, lambda x, y: (1, 1, 1)),
    "sphere": (
        sphere,
        {"sphere": 3},
        lambda x, y: (np.cos(y * np.pi / 180) / 60 * np.pi, np.pi / 60, 1),
    ),
    "polar": (ring, {"scale": {"x": "y"}}, lambda x, y: (y, 1, 1)),
    "axisymmetric": (ring, {"thickness": "2*pi*y"}, lambda x, y: (1, 1, 2 * np.pi * y)),
    "general": (
        stretched,
        {"scale": {"x": "y + 0.3*cos(x)", "y": "2 + sin(x)*y/4"}, "thickness": "1 + y*sin(x)**2"},
        lambda x, y: (y + 0.3 * np.cos(x), 2 + np.sin(x) * y / 4, 1 + y * np.sin(x) ** 2),
    ),
}


def exact_operators(scales, f):
    """Each call's location, and its textbook formula with differences over a tiny step."""

    def along_x(g):
        return lambda x, y: (g(x + 1e-4, y) - g(x - 1e-4, y)) / 2e-4

    def along_y(g):
        return lambda x, y: (g(x, y + 1e-4) - g(x, y - 1e-4)) / 2e-4

    def times(g, *which):
        return lambda x, y: g(x, y) * math.prod(scales(x, y)[n] for n in which)

    def one(x, y):
        return 1

    def slope_x(x, y):
        return along_x(f)(x, y) / scales(x, y)[0]

    def slope_y(x, y):
        return along_y(f)(x, y) / scales(x, y)[1]

    def div(a, b):
        net_x, net_y = along_x(times(a, 1, 2)), along_y(times(b, 0, 2))
        return lambda x, y: (net_x(x, y) + net_y(x, y)) / times(one, 0, 1, 2)(x, y)

    def curl(x, y):
        circulation = along_x(times(f, 1))(x, y) - along_y(times(f, 0))(x, y)
        return circulation / times(one, 0, 1)(x, y)

    return {
        "diff(h, x)": ("u", slope_x),
        "diff(h, y)": ("v", slope_y),
        "diff(v, y)": ("h", slope_y),
        "avg(h, x, y)": ("q", f),
        "div(x=u, y=v)": ("h", div(f, f)),
        "div(x=h, y=q)": ("u", div(f, f)),
        "curl(x=u, y=v)": ("q", curl),
        "laplacian(h)": ("h", div(slope_x, slope_y)),
        "laplacian(q, y, x)": ("q", div(slope_x, slope_y)),
    }


def coordinates(grid, at):
    x, y = (every_face(grid[name]) for name in "xy")
    x = x[:-1] if at in "uq" else (x[:-1] + x[1:]) / 2
    y = y if at in "vq" else (y[:-1] + y[1:]) / 2
    return x, y[:, None]


LONG = [pytest.param(n, marks=pytest.mark.long) for n in ("stretched", "polar", "axisymmetric")]


@pytest.mark.parametrize("name", ["sphere", "general", *LONG])
def test_operators_are_of_second_order(name):
    grid, geometry, scales = GEOMETRIES[name]
    unit = np.pi / 180 if name == "sphere" else 1

    def f(x, y):
        return np.sin(x * unit + 1) * np.cos(y * unit + 0.3)

    exact, errors = exact_operators(scales, f), {}
    for cells in (32, 64):
        text = f"sin(x*{unit} + 1) * cos(y*{unit} + 0.3)"
        value = evaluator(
            grid(cells), c_grid("y", h=text, u=text, v=text, q=text), geometry=geometry
        )
        inside = slice(cells // 4, 3 * cells // 4)
        for call, (at, function) in exact.items():
            x, y = coordinates(halo.Grid(**grid(cells)), at)
            error = (value(call) - function(x, y))[inside]
            errors[call, cells] = np.sqrt(np.mean(error**2))
    for call in exact:
        assert np.log2(errors[call, 32] / errors[call, 64]) == pytest.approx(2, abs=0.15), call


FOLDED = {
    "y": {"cells": 6, "faces": "1 + s + s**2", "fold": True},
    "x": axis(8, 0, 2 * np.pi, periodic=True),
}


@pytest.mark.parametrize("name", ["sphere", "general", "folded", *LONG])
def test_identities_hold_to_round_off(name):
    make, geometry, _ = GEOMETRIES["general" if name == "folded" else name]
    fields = c_grid("y", h="noise(1)", u="noise(2)", v="noise(3)", q="noise(4)")
    value = evaluator(FOLDED if name == "folded" else make(8), fields, geometry=geometry)
    assert abs(value("curl(x=u, y=v)")).max() > 0.1
    np.testing.assert_allclose(value("curl(x=diff(h, x), y=diff(h, y))"), 0, atol=1e-12)
    for flux_form in ("div(x=u, y=v * avg(h * x * y * noise(5), y))", "laplacian(h)"):
        assert abs(value(f"integral({flux_form})")) < 1e-14 * value(f"integral(abs({flux_form}))")
    # The divergence is minus the transpose of the gradient, in the inner product of `integral`.
    by_parts = value("integral(u * diff(h, x)) + integral(v * diff(h, y))")
    if name != "sphere":  # whose exact areas are not quite the products of its lengths
        assert value("integral(h * div(x=u, y=v))") == pytest.approx(-by_parts, rel=1e-12)


def test_a_sphere_has_its_exact_area_at_every_location_and_no_nan_at_the_poles():
    grid = sphere(6) | {"z": {"faces": [-5, -2, 0]}}
    fields = {
        at: {"at": at, "initial": "noise(1)", "boundary": {"z": "free_slip"}} for at in "huvq"
    }
    value = evaluator(grid, fields, geometry={"sphere": 3})
    for at in fields:
        assert value(f"integral(1 + 0*{at})") == pytest.approx(4 * np.pi * 9 * 5, rel=1e-14)
        assert np.isfinite(value(f"laplacian({at}) + avg(diff({at}, x), x)")).all()
    np.testing.assert_array_equal(value("dx + 0*v")[[0, -1]], 0)
    np.testing.assert_allclose(value("dy + 0*h"), 3 * np.pi / 6)


def test_a_pole_holds_only_v_at_zero():
    fields = {"q": {"at": "q"}, "v": {"at": "v"}, "depth": {"at": "v", "scalar": True}}
    fields = {name: field | {"initial": "y"} for name, field in fields.items()}
    value = evaluator(sphere(4), fields, geometry={"sphere": 1})
    assert [value(name)[-1, 0] for name in fields] == [90, 0, 90]


@pytest.mark.parametrize(("latitude", "cause"), [("x", "beyond the pole"), ("1/0", "no finite")])
def test_a_latitude_that_is_not_on_the_earth_is_refused(latitude, cause):
    with pytest.raises(halo.InputError, match=f"geometry.latitude: .*{cause}"):
        simulation(sphere(4), {"c": {}}, geometry={"longitude": "y", "latitude": latitude})


def test_the_axis_of_a_cylinder_has_the_laplacian_of_its_half_cell():
    fields = {"c": {"at": ["r"], "initial": "r**2", "boundary": {"r": {"neumann": "2*r"}}}}
    value = evaluator({"r": axis(5, 0, 1)}, fields, geometry={"thickness": "2*pi*r"})
    np.testing.assert_allclose(value("laplacian(c)")[:-1], 4, rtol=1e-13)


def test_walls_points_and_means_on_a_stretched_axis():
    line = {
        "initial": "3*z",
        "boundary": {"z": {"low": {"neumann": -1.5}, "high": {"dirichlet": 21}}},
    }
    value = evaluator(
        {"z": {"faces": [0, 1, 3, 7]}},
        {"c": line},
        geometry={"scale": {"z": 2}},
        points={"p": {"z": [0.2, 1, 4, 6.5]}},
    )
    np.testing.assert_allclose(value("dz + 0*c"), [2, 4, 8])
    np.testing.assert_allclose(value("dz + 0*avg(c, z)"), [2, 3, 6, 8])
    np.testing.assert_allclose(value("diff(c, z)"), 1.5)
    np.testing.assert_allclose(value("sample(c, p)"), [0.6, 3, 12, 19.5])
    assert value("mean(c)") == pytest.approx(10.5)
    assert value("integral(inject(p))") == pytest.approx(4)


@pytest.mark.parametrize("at", "huvq")
def test_a_source_beside_the_fold_is_the_transpose_of_a_gauge(at):
    points = {"p": {"x": [0.1, 2, 3.2, 5], "y": [2.95, 3, 2.9, 2.7]}}
    fields = c_grid("y", **{at: "noise(1)"})
    value = evaluator(FOLDED, fields, geometry=GEOMETRIES["general"][1], points=points)
    read = value(f"sum(x * sample({at}, p))")
    assert value(f"integral({at} * inject(p, x))") == pytest.approx(read, rel=1e-12)


@pytest.mark.parametrize("at", "hu")
@pytest.mark.parametrize(("stencil", "sign"), [("avg({}, y)", 1), ("diff({}, x)", -1)])
def test_a_stencil_on_a_source_crosses_the_fold_as_its_field_does(at, stencil, sign):
    fields = {"c": c_grid("y", **{at: "noise(1)"})[at]}
    fields["source"] = {"at": at, "initial": stencil.format("inject(p)")}
    grid = FOLDED | {"y": axis(6, 0, 3, fold=True)}
    value = evaluator(grid, fields, points={"p": {"x": [0.1, 2, 5], "y": [2.95, 3, 2.6]}})
    read = value(f"sum(sample({stencil.format('c')}, p))")
    assert abs(read) > 0.01
    assert value("integral(c * source)") == pytest.approx(sign * read, rel=1e-12)


def test_the_eastern_half_of_the_fold_copies_the_western_whatever_its_own_mask():
    v = {"at": "v", "initial": 1, "mask": "x < 4", "boundary": {"y": {"dirichlet": 1}}}
    np.testing.assert_array_equal(evaluator(FOLDED, {"v": v})("v")[-1], [1] * 4 + [-1] * 4)


def test_elliptic_coordinates_fold_between_their_foci_where_their_scale_vanishes():
    def errors(cells):
        grid = {
            "y": axis(cells, -1, 0, fold=True),
            "x": axis(4 * cells, 0, 2 * np.pi, periodic=True),
        }
        cosh, sinh = "((exp(y) + exp(-y))/2)", "((exp(y) - exp(-y))/2)"
        scale = dict.fromkeys("xy", f"sqrt({sinh}**2 + sin(x)**2)")
        define = {"east": f"{cosh} * cos(x)", "north": f"{sinh} * sin(x)"}
        fields = c_grid("y", h="sin(east + 2*north)")
        value = evaluator(grid, fields, geometry={"scale": scale}, define=define)
        assert np.isfinite(value("curl(x=diff(h, x), y=diff(h, y)) + laplacian(q)")).all()
        area = value("integral(1 + h*0)") - np.pi * np.cosh(1) * np.sinh(1)
        between_the_foci = value("laplacian(h) + 5*h")[-1, cells // 2 : 3 * cells // 2]
        return abs(area), abs(between_the_foci).mean()

    np.testing.assert_allclose(np.log2(np.divide(errors(16), errors(32))), 2, atol=0.15)


@pytest.mark.parametrize("geometry", [{"sphere": 1e200}, {"scale": {"x": "1e-200 * (1 + y)"}}])
def test_a_scale_beyond_the_range_of_numbers_is_refused(geometry):
    with pytest.raises(halo.InputError, match=r"geometry.*must lie between 1e-30 and 1e\+30"):
        simulation(ring(4), {"c": {}}, geometry=geometry)


def test_a_metric_is_stored_only_along_the_axes_where_it_varies():
    def stored(geometry):
        grid = {
            "z": {"faces": [0, 1, 3]},
            "y": {"cells": 4, "faces": "80*s**2"},
            "x": sphere(6)["x"],
        }
        fields = {"c": {"boundary": dict.fromkeys("yz", "free_slip")}}
        sim = simulation(grid, fields, geometry=geometry, tendencies={"c": "laplacian(c)"})
        return {sum(n > 1 for n in each.shape) for each in sim.initial_state().inputs.values()}

    assert stored({"sphere": 1}) == set()
    assert stored({"scale": {"x": "1 + x*y"}}) == {2}


def test_div_and_curl_on_a_plane_are_the_differences_that_they_stand_for():
    grid = {"y": axis(5, 0, 0.7), "x": axis(6, 0, 1.1, periodic=True)}
    value = evaluator(grid, c_grid("y", u="noise(1)", v="noise(2)"))
    u, v, y = halo.ops.symbols("u v y")
    same = {
        halo.ops.div(x=u, y=v): "diff(u, x) + diff(v, y)",
        halo.ops.curl(y=v, x=u): "diff(u, y) - diff(v, x)",
        halo.ops.laplacian(u, "x") + halo.ops.laplacian(u, y): "laplacian(u)",
    }
    for call, text in same.items():
        np.testing.assert_array_equal(value(call), value(text))


@pytest.mark.parametrize(
    ("text", "cause", "mended"),
    [
        ("diff(h, y, order=4)", "order 4 needs equal cells.* along y", "diff(h, x, order=4)"),
        ("avg(h, x, y, order=4)", "cells differ along y", "avg(avg(h, x, order=4), y)"),
        ("laplacian(h, order=4)", "cells differ along y", "laplacian(h, x, order=4)"),
        ("div(u, v)", r"Write div\(x=a, y=b\)", "div(x=u, y=v)"),
        ("div(x=u, z=v)", "no axis 'z'", "div(x=u)"),
        ("div(x=u, y=h)", r"Write avg\(h, y\)", "div(x=u, y=avg(h, y))"),
        ("curl(x=u, y=u)", r"Write avg\(u, y, x\)", "curl(x=u, y=avg(u, y, x))"),
        ("curl(x=u)", "two components", "curl(x=u, y=0)"),
    ],
)
def test_wrong_calls_are_refused_with_a_remedy_that_works(text, cause, mended):
    def model(definition):
        sections = {"geometry": {"sphere": 1}, "time": {"dt": 1, "steps": 1}}
        grid = sphere(8) | {"y": {"cells": 8, "faces": "80*s**2"}}
        return halo.Model(grid=grid, fields=c_grid("y"), define={"a": definition}, **sections)

    with pytest.raises(halo.InputError, match=cause):
        model(text)
    model(mended)
