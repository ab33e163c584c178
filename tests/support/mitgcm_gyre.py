"""MITgcm's barotropic gyre tutorial, with that model's own scheme and implicit free surface."""

import numpy as np

import halo

CELLS, SPACING = 60, 20e3
PRINTED = {
    "max eta": 4.5676733862e-4,
    "min eta": -9.5131421453e-4,
    "max u": 1.4401616544e-4,
    "max v": 2.1223857597e-4,
    "min v": -2.0872181968e-4,
}
"""What MITgcm's monitor prints after ten steps."""


def gyre_model(land):
    """The basin has walls or, if `land` is not 0, a rim of land that is so many cells wide."""
    axis = halo.Axis(CELLS + 2 * land, (-land * SPACING, (CELLS + land) * SPACING))
    y = (np.arange(-land, CELLS + land) + 0.5) / CELLS
    stress = (-0.1 * np.cos(np.pi * y)).astype("float32")  # as MITgcm's file holds it
    if land:
        fields = {
            "eta": {"mask": "sea", "coast": "free_slip"},
            "u": {"at": "u", "mask": "avg(sea, x) == 1", "coast": "no_slip"},
            "v": {"at": "v", "mask": "avg(sea, y) == 1", "coast": "no_slip"},
        }
    else:
        fields = {
            "eta": {"boundary": {"x": {"neumann": 0}, "y": {"neumann": 0}}},
            "u": {"at": "u", "boundary": {"x": "no_slip", "y": "no_slip"}},
            "v": {"at": "v", "boundary": {"x": "no_slip", "y": "no_slip"}},
        }
    surface = "eta - g * depth * dt**2 * laplacian(eta) == old(eta) - dt * depth * divergence"
    return halo.Model(
        halo.Grid(y=axis, x=axis),
        dtype="float64",
        parameters={"g": 9.81, "depth": 5000, "rho": 1000, "nu": 400},
        inputs={"stress": halo.Data(array=stress.astype(float), dims=["y"])},
        fields=fields,
        define={
            "sea": "max(abs(x - 600e3), abs(y - 600e3)) < 600e3",
            "f": "1e-4 + 1e-11 * y",
            "divergence": "div(x=u, y=v)",
            "uv": "avg(u, y) * avg(v, x)",
            "advection_u": "div(x=avg(u, x)**2, y=uv) - avg(divergence, x) * u",
            "advection_v": "div(x=uv, y=avg(v, y)**2) - avg(divergence, y) * v",
        },
        tendencies={
            "u": "f * avg(v, x, y) + nu * laplacian(u) - advection_u + stress / (rho * depth)",
            "v": "-avg(f, y) * avg(u, x, y) + nu * laplacian(v) - advection_v",
        },
        updates=[
            {"eta": f"solve({surface})"},
            {"u": "u - g * dt * diff(eta, x)", "v": "v - g * dt * diff(eta, y)"},
        ],
        time=halo.Time(dt=1200, steps=10, scheme="ab2", epsilon=0.01),
    )
