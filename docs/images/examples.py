"""Runs the examples in full, prints the figures of docs/examples.md and draws the pictures.

python docs/images/examples.py [NAME ...]
"""

import resource
import runpy
import sys
from types import SimpleNamespace

import jax
import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from drawing import EXAMPLES, HERE, panels, plot_example, run, save, show
from PIL import Image
from trained import closure, inversion
from tutorials import regional, tutorial

import halo

SEAS = SimpleNamespace(**runpy.run_path(HERE.parents[1] / "tests/support/open_seas.py"))
SHOCK_TUBE = SimpleNamespace(**runpy.run_path(HERE.parents[1] / "tests/support/shock_tube.py"))


def convergence(axes, name, grid, counts):
    runs = [run(name, {f"grid.{a}.cells": n for a in grid}) for n in counts]
    errors = np.array([each.error[-1] for each in runs])
    print(name, counts, "errors", errors, "orders", np.log2(errors[:-1] / errors[1:]))
    axes.loglog(counts, errors, "o-", label="halo")
    axes.loglog(counts, 2 * errors[0] * (counts[0] / np.array(counts)) ** 2, "k:", label="order 2")
    axes.set(title="RMS error at the end", xlabel="cells along each axis")
    axes.set_xticks(counts, counts)
    axes.set_xticks([], minor=True)
    axes.legend()
    return runs[-1]


def floats():
    left, right = panels()
    release = {"x": 180e3, "y": {"from": 370e3, "to": 530e3, "count": 33}}
    moored = {"points.moorings": release, "output.series.moored_q": "sample(q, moorings)"}
    for nu, style in ((0, ":"), (200, "-")):
        result = run("floats", moored | {"parameters.nu": nu})
        for name, colour in (("float", "C0"), ("moored", "C1")):
            q = result[f"{name}_q"].values
            change = np.sqrt(np.mean((q - q[0]) ** 2, axis=1)) / q[0].std()
            print("floats", nu, name, change[[24 * 180, 42 * 180, 60 * 180]])
            right.plot(
                result.series_time / 3600, change, colour + style, label=f"{name}, nu = {nu}"
            )
    right.set(title="RMS change of q, over its spread", xlabel="t (hours)")
    right.legend()
    q = 1e6 * result.q[-1].sel(x_f=slice(0, 720e3), y_f=slice(200e3, 700e3))
    colours = {"cmap": "RdBu_r", "vmin": 0, "vmax": 4.2}
    show(left, q, "q after 60 hours (10⁻⁶ / m s)", " (km)", 1e3, **colours)
    x, y = (
        result.float_x[-1] / 1e3 % 360,
        result.float_y[-1] / 1e3,
    )  # the pattern repeats after 360 km
    left.scatter(x, y, c=1e6 * result.float_q[0], edgecolors="k", s=25, **colours)


def kelvin_wave():
    left, right = panels()
    finest = convergence(right, "kelvin_wave", "xy", [25, 50, 100, 200])
    show(left, finest.eta[-1], "eta after one period (m)", " (km)", 1e3)


def munk_gyre():
    left, right = panels()
    for condition, exact in (("free_slip", 38.391), ("no_slip", 32.215)):
        v = run("munk_gyre", {"fields.v.boundary.x": condition}).v[-1]
        transport = (v.cumsum("x") * 5e3 * 5000 / 1e6).assign_coords(x=v.x + 2.5e3)
        peak = transport.max("y_f")
        print("munk_gyre", condition, float(peak.max()), "Sv at", float(peak.idxmax()), "m")
        right.plot(peak.x / 1e3, peak, label=condition)
        right.axhline(exact, color="k", ls=":", lw=1)
    show(left, transport, "transport with no slip (Sv)", " (km)", 1e3, cmap="Blues", vmin=0)
    left.contour(transport.x / 1e3, transport.y_f / 1e3, transport, colors="k", linewidths=0.5)
    right.set(title="mid-basin transport, and exact peaks (Sv)", xlabel="x (km)")
    right.legend(loc="center right")


def acoustic():
    left, right = panels()
    result = run("acoustic")
    trace = result.trace[:, 0]
    print("acoustic", *(float(f()) for f in (trace.min, trace.idxmin, trace.max, trace.idxmax)))
    show(left, result.p[6], "p at 60 ms", " (m)")
    left.plot(70, 70, "k*", 130, 130, "kv")
    right.plot(trace.series_time * 1e3, trace, label="halo")
    right.plot([69.8, 74.4], [-2.129e-2, 3.418e-2], "k+", ms=10, label="exact extremes")
    right.set(title="trace at the receiver", xlabel="t (ms)")
    right.legend()


def yee_cavity():
    left, right = panels()
    result = run("yee_cavity")
    signal = result.signal.values[:, 0]
    cosine = signal[1:-1] @ (signal[:-2] + signal[2:]) / (2 * signal[1:-1] @ signal[1:-1])
    print("yee_cavity", f"{64 * np.arccos(cosine):.11f}")
    show(left, result.Ez[-1], "Ez at t = 4")
    right.plot(result.series_time, signal)
    right.set(title="Ez at the centre", xlabel="t")


def heat():
    left, right = panels()
    finest = convergence(right, "heat", "xyz", [8, 16, 32])
    show(left, finest["T"][-1, 0], "T beside the bottom wall at t = 1")


def square_wave():
    axes = panels(1)
    result = run("square_wave")
    extremes = float(result.lowest.min()), float(result.highest.max())
    ringing = float(result.fifth_order[-1].max())
    print("square_wave", np.ptp(result.mass.values) / 0.3, extremes, ringing)
    axes.plot(result.x, result.by_weno[0], "k:", label="exact")
    for name in ("first_order", "fifth_order", "by_weno"):
        axes.plot(result.x, result[name][-1], label=name)
    axes.set(title="after one lap", xlabel="x")
    axes.legend()


def sod():
    left, right = panels()
    result = run("sod").isel(time=-1)
    exact = SHOCK_TUBE.exact_density(result.x.values)
    print("sod", float(abs(result.rho - exact).mean()))
    left.plot(result.x, result.rho, ".", label="halo")
    left.plot(result.x, exact, "k", lw=1, label="exact")
    left.set(title="density at t = 0.2", xlabel="x")
    left.legend()
    for name, star in (("u", SHOCK_TUBE.VELOCITY), ("p", SHOCK_TUBE.PRESSURE)):
        right.plot(result.x, result[name], ".", label=name)
        right.axhline(star, color="k", ls=":", lw=1)
    right.set(title="u and p, and their exact star values", xlabel="x")
    right.legend()


def riemann():
    left, right = panels()
    result = run("riemann").isel(time=-1)
    print("riemann", float(abs(result.rho.values - result.rho.values.T).max()))
    show(left, result.rho, "density at t = 0.8", cmap="viridis", vmin=0)
    show(right, result.p, "pressure", cmap="viridis", vmin=0)


def tsunami():
    left, right = panels()
    result = run("tsunami")
    wide, closed = SEAS.tsunami_gauges_without_echoes(), SEAS.tsunami_gauges(SEAS.CLOSED_MAP)
    errors = [abs(levels - wide).max(axis=0) for levels in (result.sea_level.values, closed)]
    print("tsunami peaks", wide.max(axis=0), "errors if open, and if closed", *errors)
    sea = xr.load_dataset(EXAMPLES / "tsunami_bathymetry.nc").elevation < 0
    left.set_facecolor("0.6")
    scale = {"vmin": -0.4, "vmax": 0.4}
    show(left, result.eta[10].where(sea), "eta after 50 minutes (m)", " (km)", 1e3, **scale)
    for n, name in enumerate(["Barkley Sound", "Neah Bay", "Victoria"]):
        left.plot(result.gauges_x[n] / 1e3, result.gauges_y[n] / 1e3, "o", mec="k")
        right.plot(result.series_time / 60, result.sea_level[:, n], label=name)
    lines = right.plot(result.series_time / 60, wide, "k:", lw=1)
    lines[0].set_label("on a far larger map")
    right.set(title="sea level at the gauges (m)", xlabel="t (minutes)")
    right.legend()


def tidal_bay():
    axes = plt.subplots(figsize=(9, 3.2), layout="compressed")[1]
    for rows in (15, 60, 30):
        found, exact = SEAS.tide_in_the_bay(rows)
        print("tidal_bay", rows, SEAS.rms(found - exact), abs(found).max(), abs(exact).max())
    x, y = (np.arange(90) + 0.5) * 10, (np.arange(30) + 0.5) * 10
    amplitude = xr.DataArray(abs(found), {"y": y, "x": x})
    title = "amplitude of the tide (m), and lines of equal phase, 30° apart"
    show(axes, amplitude, title, " (km)", cmap="Blues", vmin=0)
    for turn in np.exp(2j * np.pi * np.arange(6) / 12):
        axes.contour(x, y, (found * turn).imag, [0], colors="k", linewidths=0.6)


def pml():
    left, right = panels()
    show(left, run("pml").p[14], "p after 140 ms, and the layer's inner edge", " (m)")
    left.plot([-40, 40, 40, -40, -40], [-40, -40, 40, 40, -40], "k:", lw=1)
    free = SEAS.pressures(SEAS.OPEN_AIR)
    for name, overrides in (("PML", None), ("sponge", SEAS.SPONGE)):
        echoes = SEAS.echoes(SEAS.pressures(overrides), free)
        print("pml", name, echoes.max())
        right.semilogy(2 * np.arange(1, 201), echoes, label=name)
    right.set(title="the echo, over the pulse's height", xlabel="t (ms)", ylim=(1e-5, 1))
    right.legend()


def lock_exchange():
    left, right = panels()
    result = run("lock_exchange")
    dense, hours = result.dense[-1], result.series_time / 3600
    print("lock_exchange", float(result.front[-1]), float(dense.min()), float(dense.max()))
    plt.colorbar(left.pcolormesh(dense.x / 1e3, dense.z, dense, cmap="Blues"))
    left.set(title="share of dense water after 17 hours", xlabel="x (km)", ylabel="z (m)")
    right.plot(hours, result.front / 1e3, label="halo")
    right.plot(hours, 32 + 3.6 * hours * np.sqrt(9.81 * 0.005 * 20) / 2, "k:", label="theory")
    right.set(title="the front on the bottom (km)", xlabel="t (hours)")
    right.legend()


def ocean():
    figure, (left, middle, right) = plt.subplots(
        1, 3, figsize=(11, 4), layout="constrained", width_ratios=(1, 1, 2)
    )
    result = run("ocean")
    last, widths = result.isel(time=-1), 6.371e6 * np.radians(1.5)
    sea, stream = last["T"] != 0, -(last.U * widths / 1e6).cumsum("y")
    print("ocean", float(result.transport[-1]) / 1e6, "Sv", float(abs(stream).max()))
    show(left, last.eta.where(sea[-1]), "sea level (m)", " (°)")
    left.contour(
        stream.x_f, stream.y + 0.75, stream, 14, colors="k", linewidths=0.5, linestyles="-"
    )
    warmth = {"cmap": "inferno", "vmin": 0, "vmax": 30}
    show(middle, last["T"].where(sea)[-1], "surface temperature (°C)", " (°)", **warmth)
    section = last["T"].where(sea).sel(x=30, method="nearest")
    figure.colorbar(right.contourf(section.y, section.z, section, 15, cmap="inferno"))
    right.set(title="temperature above the ridge (°C)", xlabel="y (°)", ylabel="z (m)")
    right.set(ylim=(-1500, float(section.z[-1])))


def mountain():
    weighted = {"tendencies.u": "-diff(bernoulli, x) + avg(q * avg(flux_y * dx, x), y) / dx"}
    exact = "(depth - (radius * omega * speed + speed**2 / 2) * sin(latitude)**2 / g)"
    steady = {
        "parameters.speed": 2 * np.pi * 6.37122e6 / (12 * 86400),
        "parameters.depth": 29400 / 9.80616,
        "parameters.peak": 0,
        "time.end": 5 * 86400,
        "output.series.error": f"sqrt(integral((h - {exact})**2) / integral({exact}**2))",
    }
    for rows in (16, 32, 64):
        size = {"grid.y.cells": rows, "grid.x.cells": 2 * rows, "time.dt": 80 * (32 / rows) ** 2}
        for name, form in (("plain", {}), ("weighted", weighted)):
            error = float(run("mountain", size | form | steady).error.max())
            surface = run("mountain", size | form).surface[-1]
            print("mountain", rows, name, error, float(surface.min()), float(surface.max()))
    plot_example("mountain", "surface")


def ekman_layer():
    errors = [float(run("ekman_layer", {"grid.z.cells": n}).error[-1]) for n in (8, 16, 32)]
    equal = run("ekman_layer", {"grid.z.faces": "3000 * s"})
    print("ekman_layer", errors, "on equal cells", float(equal.error[-1]))
    plot_example("ekman_layer", "v")


def cooling_can():
    for count in (8, 16, 32):
        result = run("cooling_can", {"grid.r.cells": count, "grid.z.cells": 3 * count})
        print("cooling_can", count, float(result.average[-1]))
    plot_example("cooling_can", "T", "--at", "time=600")


def arctic_wave():
    level = run("arctic_wave").sea_level[:, 0]
    print("arctic_wave", float(level.max()), "m at", float(level.idxmax()), "s")
    plot_example("arctic_wave", "eta", "--at", "time=18000")


def lid_driven_cavity():
    left, right = panels()
    result = run("lid_driven_cavity")
    psi, u = result.psi[-1], result.u[-1].sel(x_f=0.5)
    print("lid_driven_cavity", float(psi.min()), float(u.min()))
    show(left, psi, "stream function at t = 80", cmap="Blues_r", vmax=0)
    levels = [-0.115, -0.1, -0.08, -0.06, -0.04, -0.02, -0.005, 2e-5, 2e-4, 1e-3]
    left.contour(psi.x_f, psi.y_f, psi, levels, colors="k", linewidths=0.5, linestyles="-")
    right.plot(u, u.y, label="halo")
    right.axvline(-0.3885698, color="k", ls=":", lw=1, label="minimum of a spectral run")
    right.set(title="u along x = 0.5", xlabel="u", ylabel="y")
    right.legend()


def taylor_green():
    left, right = panels()
    for count in (32, 64):
        result = run("taylor_green", {f"grid.{axis}.cells": count for axis in "xyz"})
        rate, energy = result.dissipation, float(result.energy[200])
        print("taylor_green", count, float(rate.max()), float(rate.idxmax()), energy)
        right.plot(rate.series_time, rate, label=f"{count}³ cells")
    vorticity = np.sqrt(result.vorticity_squared[9, :, 0])
    show(left, vorticity, "vorticity beside y = 0, at t = 9", cmap="magma", vmin=0)
    left.set(ylabel="z")
    right.plot(8.97, 0.0128575, "k+", ms=10, label="peak of a spectral run")
    right.set(title="dissipation", xlabel="t")
    right.legend()


def cylinder():
    axes = plt.subplots(figsize=(9, 2.8), layout="compressed")[1]
    result = run("cylinder")
    bare = {f"fields.{name}.coast": None for name in "uv"}
    bare |= {
        f"fields.{wall}": "no_slip" for wall in ("u.boundary.y", "v.boundary.y", "v.boundary.west")
    }
    print("cylinder", float(result.drag[-1]), float(run("cylinder", bare).drag[-1]))
    p, u = (result[name][-1].sel({x: slice(0, 1.4)}) for name, x in (("p", "x"), ("u", "x_f")))
    axes.set_facecolor("0.6")
    title = "pressure over density (m²/s²), and streamlines"
    show(axes, p.where(p != 0), title, " (m)", cmap="YlOrRd", vmin=float(p.min()))
    flow = u.cumsum("y") * 0.005
    axes.contour(u.x_f, u.y + 0.0025, flow, np.arange(1, 20) * 0.0041, colors="k", linewidths=0.5)


def two_layer_qg():
    left, right = panels()
    result = run("two_layer_qg")
    print("two_layer_qg", float(result.energy[-1]))
    limit = 4 * float(result.q1[-1].std())
    show(left, result.q1[-1], "q1 at t = 60", vmin=-limit, vmax=limit)
    right.semilogy(result.series_time, result.energy)
    right.set(title="energy of the eddies", xlabel="t")


def rayleigh_benard():
    axes = plt.subplots(figsize=(9, 2.7), layout="constrained")[1]
    result = run("rayleigh_benard")
    print("rayleigh_benard", float(result.nusselt[-800:].mean()))
    show(axes, result["T"][-1], "T at t = 30", vmin=-0.5, vmax=0.5)
    axes.set(ylabel="z")


def jet():
    plot_example("shallow_water", "vorticity", picture="jet")


def jet_gradient():
    """No picture. Run it alone, since it prints the peak memory of the process."""
    simulation = halo.Simulation(halo.load(EXAMPLES / "shallow_water.yaml"))

    def energy(h):
        state = simulation.advance(simulation.initial_state({"h": h}), 2000)
        return simulation.evaluate("mean(v**2)", state)

    gradient = jax.jit(jax.grad(energy))(simulation.evaluate("h", simulation.initial_state()))
    assert np.isfinite(gradient).all()
    print("jet_gradient", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, "GB")


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    every = [kelvin_wave, munk_gyre, acoustic, yee_cavity, heat, square_wave, tsunami, inversion]
    every += [mountain, ekman_layer, cooling_can, arctic_wave]
    every += [lid_driven_cavity, taylor_green, cylinder, two_layer_qg, rayleigh_benard]
    every += [lock_exchange, tidal_bay, pml, ocean, sod, riemann, floats, closure]
    for name in sys.argv[1:] or [each.__name__ for each in (*every, tutorial, regional, jet)]:
        globals()[name]()
        if plt.get_fignums():
            plt.gcf().canvas.draw()
            save(Image.fromarray(np.asarray(plt.gcf().canvas.buffer_rgba())), name)
            plt.close("all")
