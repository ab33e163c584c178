"""Draws the ratios that `compare.py --json` kept: python chart.py ratios.json picture.png"""

import itertools
import json
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

COLOURS = {"native": "C0", "xla": "C1", "hand-written": "C7"}
COLOURS |= {"threads": "C0", "shard_map": "C9", "mpi4jax": "C2"}
THICKNESS = 0.26


def draw(axes, results) -> None:
    """A group of bars for each workload."""
    bars = {}
    for row, result in enumerate(results):
        names = [name for name in result["ratios"] if name in COLOURS]
        for n, name in enumerate(names):
            low, middle, high = np.percentile(result["ratios"][name], [0, 50, 100])
            at, spread = (
                row + (n - (len(names) - 1) / 2) * THICKNESS,
                [[middle - low], [high - middle]],
            )
            bars[name] = axes.barh(at, middle, THICKNESS, xerr=spread, color=COLOURS[name])
    bars["Devito"] = axes.axvline(1, ymax=0.92, color="black", linestyle="--", linewidth=1)
    axes.set_yticks(range(len(results)), [each["workload"] for each in results])
    axes.set(xlabel="speed against Devito", ylim=(len(results) - 0.5, -1.2))
    axes.legend(bars.values(), bars, loc="upper center", ncols=4, fontsize="small", frameon=False)


def main(ratios: str, picture: str) -> None:
    """It has a row of panels for each set of vector instructions."""
    results = json.loads(Path(ratios).read_text())
    vectors, counts = (list(dict.fromkeys(r[key] for r in results)) for key in ("vectors", "cores"))
    figure = Figure((10, 5.2 * len(vectors)), layout="constrained")
    panels = figure.subplots(len(vectors), len(counts), sharex=True, sharey=True, squeeze=False)
    for axes, (kind, cores) in zip(panels.flat, itertools.product(vectors, counts), strict=True):
        draw(axes, [each for each in results if (each["vectors"], each["cores"]) == (kind, cores)])
        title = ["one core", "two cores"][cores - 1]
        axes.set_title(f"{title}, {kind}" if len(vectors) > 1 else title)
    figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    main(*sys.argv[1:])
