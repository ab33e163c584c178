"""How many iterations multigrid takes, on whole models."""

import jax
import numpy as np
import pytest
from scipy import fft, ndimage

import halo

long = pytest.mark.long

DIRICHLET, NEUMANN = {"dirichlet": 0}, {"neumann": 0}
BASIN = (
    "(hypot_sea < 0.45 + 0.03 * sin(40 * x) * cos(31 * y) + 0.02 * sin(170 * x + 130 * y)"
    " and hypot_lake > 0.15 + 0.02 * sin(90 * x) * sin(110 * y)) or hypot_lake < 0.07"
)
DISTANCES = {
    "hypot_sea": "sqrt((x - 0.5)**2 + (y - 0.5)**2)",
    "hypot_lake": "sqrt((x - 0.4)**2 + (y - 0.35)**2)",
}


def walled(cells):
    return halo.Axis(cells, (0, 1))


def periodic(cells):
    return halo.Axis(cells, (0, 1), periodic=True)


def poisson(axes, wall=NEUMANN, dtype="float64", field=(), operator="laplacian(p)", **sections):
    """The solution, the right side and the iterations, for long waves and noise."""
    grid = halo.Grid(**axes, geometry=sections.pop("geometry", None))
    options = sections.pop("options", "")
    walls = {name: wall for name, axis in axes.items() if wall and not axis.periodic}
    p = {"boundary": walls, **dict(field)}
    model = halo.Model(
        grid,
        dtype=dtype,
        fields={"p": p, "right": {key: p[key] for key in p if key == "at"}},
        updates=[{"p": f"solve({operator} == right, method=multigrid{options})"}],
        time=halo.Time(dt=1, steps=1),
        **sections,
    )
    simulation = halo.Simulation(model, transport="serial", backend="native")
    size = simulation.gather(simulation.initial_state())["right"].shape
    waves = sum(np.sin(7 * index / n) for index, n in zip(np.indices(size), size, strict=True))
    right = (waves + np.random.default_rng(0).normal(size=size)).astype(dtype)
    state = simulation.advance(simulation.initial_state({"right": right}), 1)
    solution = simulation.gather(state)["p"]
    assert np.isfinite(solution).any()
    return solution, right, int(simulation.evaluate("iterations(p)", state))


def box(*cells, **options):
    return dict(axes=dict(zip("zyx"[-len(cells) :], map(walled, cells), strict=True)), **options)


def stretched(faces, *cells, **options):
    axes = (halo.Axis(n, faces=faces) for n in cells)
    return dict(axes=dict(zip("zyx"[-len(cells) :], axes, strict=True)), **options)


def sphere(rows):
    axes = {"y": halo.Axis(rows, (-90, 90)), "x": halo.Axis(2 * rows, (0, 360), periodic=True)}
    return {"axes": axes, "wall": None, "geometry": halo.Geometry(sphere=6.371e6)}


def basin(cells):
    return box(cells, cells, field={"mask": BASIN, "coast": "free_slip"}, define=DISTANCES)


def ocean():
    axes = {"z": halo.Axis(20, faces="-0.004 * (1 - s)**2"), "y": walled(100), "x": walled(100)}
    floor = "z > -0.002 - 0.002 * sin(9 * x) * sin(7 * y)"
    return {"axes": axes, "field": {"mask": floor, "coast": "free_slip"}}


ONE_SIDE, BOTH_SIDES = "(36**s - 1) / 35", "tanh(2.478 * (2 * s - 1))"
BOXES = {
    "181x359": box(181, 359, wall=DIRICHLET),
    "64x64": box(64, 64),
    "1024x1024": box(1024, 1024),
    "1025x1023": box(1025, 1023, wall=DIRICHLET),
    "corners": box(512, 512, wall=DIRICHLET, field={"at": ["y", "x"]}),
    "open corners": box(300, 300, field={"at": ["y", "x"]}),
    "robin": box(300, 300, wall={"robin": {"a": 30, "b": 1, "value": 0}}),
    "helmholtz": box(300, 300, operator="p - 0.01 * laplacian(p)"),
    "no flux along z": box(
        8,
        100,
        100,
        operator="div(x=diff(p, x), y=diff(p, y), z=k * diff(p, z))",
        parameters={"k": 0},
    ),
    "torus": {"axes": {"y": periodic(250), "x": periodic(333)}},
    "30x3000": box(30, 3000),
    "1000000": box(1_000_000, wall=DIRICHLET),
    "96x96x96": box(96, 96, 96),
    "33x70x101": box(33, 70, 101, wall=DIRICHLET),
}
HARDER = {
    "sphere": sphere(90),
    "fine sphere": sphere(720),
    "basin": basin(256),
    "fine basin": basin(1024),
    "stretched": stretched(ONE_SIDE, 512, 512),
    "stretched to both walls": stretched(BOTH_SIDES, 256, 256, wall=DIRICHLET),
    "thin layers": ocean(),
    "stretched cube": stretched(BOTH_SIDES, 64, 64, 64),
}


def counted(table, most, quick):
    return [
        pytest.param(each, most, id=name, marks=[] if name in quick else long)
        for name, each in table.items()
    ]


@pytest.mark.parametrize(
    ("case", "most"), [*counted(BOXES, 12, ["181x359"]), *counted(HARDER, 40, ["sphere"])]
)
def test_it_reaches_its_tolerance_in_few_iterations(case, most):
    assert 0 < poisson(**case)[2] <= most


@pytest.mark.parametrize(
    ("cells", "tolerance"), [(256, 5e-7), pytest.param(2048, None, marks=long)]
)
def test_float32_converges_where_rounding_leaves_more_than_the_tolerance(cells, tolerance):
    options = f", tolerance={tolerance}" if tolerance else ""
    with jax.enable_x64(False):
        solution, right, iterations = poisson(**box(cells, cells, dtype="float32"), options=options)
    eigenvalues = -((2 * cells * np.sin(np.pi * np.arange(cells) / (2 * cells))) ** 2)
    both = eigenvalues[:, None] + eigenvalues
    both[0, 0] = np.inf
    expected = fft.idctn(fft.dctn(right.astype(float)) / both)
    assert iterations <= 12
    np.testing.assert_allclose(solution, expected, rtol=0, atol=1e-5 * abs(expected).max())


@long
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_an_archipelago_with_hundreds_of_lakes_converges(dtype):
    relief = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(512, 512)), 2)
    case = box(512, 512, dtype=dtype, field={"mask": "relief < 0", "coast": "free_slip"})
    assert poisson(**case, inputs={"relief": halo.Data(array=relief, dims=["y", "x"])})[2] <= 200
