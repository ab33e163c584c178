"""The figures and pictures of the examples that learn by gradients."""

import runpy
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
from drawing import EXAMPLES, panels

import halo


def inversion():
    *maps, signal, progress = plt.subplots(2, 2, figsize=(9, 6.5), layout="constrained")[1].flat
    example = SimpleNamespace(**runpy.run_path(EXAMPLES / "inversion.py"))
    model = example.wave_model()
    (truth, wavelet), (found, found_wavelet), misfits = example.invert(halo.Simulation(model))
    off = abs(found_wavelet - wavelet).max()
    print("inversion", misfits[0] / misfits[-1], found.max(), truth.max(), off)
    for axes, velocity, title in zip(maps, (truth, found), ("true", "recovered"), strict=True):
        image = axes.imshow(velocity, origin="lower", extent=[-500, 500] * 2, vmin=2000, vmax=2150)
        axes.plot(model.points["ring"]["x"], model.points["ring"]["y"], "w.")
        axes.plot(*example.sources(6).values(), "r*")
        axes.set(title=f"{title} velocity (m/s)", xlabel="x (m)")
    plt.colorbar(image)
    times = 1e3 * model.time.dt * np.arange(len(wavelet))
    signal.plot(times, found_wavelet, label="recovered")
    signal.plot(times, wavelet, "k:", label="true")
    signal.set(title="wavelet", xlabel="t (ms)")
    signal.legend()
    progress.semilogy(misfits, "o-")
    progress.set(title="relative misfit", xlabel="iteration")


def closure():
    left, right = panels()
    example = SimpleNamespace(**runpy.run_path(EXAMPLES / "closure.py"))
    model = example.burgers(example.COARSE, closed=True)
    coarse = halo.Simulation(model, external={"closure": example.network})
    viscous = halo.Simulation(model, external={"closure": lambda k, u, a, jump, b: -k * jump})
    seen, unseen = example.fine_runs(16, seed=1), example.fine_runs(16, seed=2)
    weights, errors = example.train(coarse, *seen)
    best = min(np.linspace(0, 0.4, 21), key=lambda k: example.error(k, viscous, *seen))
    x = (np.arange(example.COARSE) + 0.5) / example.COARSE
    left.plot(x, unseen[1][0, -1], "ko", ms=4, label="fine model")
    for name, simulation, each in (
        ("no closure", coarse, example.untrained()),
        ("best viscosity", viscous, best),
        ("network", coarse, weights),
    ):
        print("closure", name, [float(example.error(each, simulation, *r)) for r in (seen, unseen)])
        left.plot(x, example.history(simulation, unseen[0][0], {"closure": each})[-1], label=name)
    left.set(title="u after 100 steps, from an unseen start", xlabel="x")
    left.legend()
    right.semilogy(errors)
    right.set(title="RMS error during the training", xlabel="iteration")
