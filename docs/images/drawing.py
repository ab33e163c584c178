"""What the scripts that draw the manual's pictures have in common."""

import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

import halo

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parents[1] / "examples"


def run(name, overrides=None):
    with tempfile.TemporaryDirectory() as folder:
        simulation = halo.Simulation(halo.load(EXAMPLES / f"{name}.yaml", overrides))
        return simulation.run(Path(folder, "out.zarr"), progress=False).load()


def panels(count=2):
    return plt.subplots(1, count, figsize=(9, 3.4), layout="constrained")[1]


def show(axes, data, title, unit="", scale=1, **style):
    y, x = (data[dim] / scale for dim in data.dims)
    limit = float(abs(data).max())
    style = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit} | style
    plt.colorbar(axes.pcolormesh(x, y, data, **style))
    axes.set(title=title, xlabel=f"x{unit}", ylabel=f"y{unit}", aspect="equal")


def run_and_plot(model, field, folder, *options):
    """The picture that the command draws of a field, by default at the end of a run."""
    for command in (
        ["run", model, "--output", "out.zarr"],
        ["plot", "out.zarr", "--field", field, "--output", "out.png", *options],
    ):
        subprocess.run([sys.executable, "-m", "halo", *command], cwd=folder, check=True)
    return Image.open(Path(folder, "out.png"))


def plot_example(name, field, *options, picture=None):
    with tempfile.TemporaryDirectory() as folder:
        image = run_and_plot(EXAMPLES / f"{name}.yaml", field, folder, *options)
        image.save(HERE / f"{picture or name}.png", optimize=True)  # 128 colours would show bands


def save(image, name):
    image.convert("RGB").quantize(128).save(HERE / f"{name}.png", optimize=True)
