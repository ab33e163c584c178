"""Draws the ratios that `compare.py --json` kept: python chart.py ratios.json picture.png"""

import json
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

COLOURS = {"native": "C0", "native, shard_map": "C0", "native, mpi4jax": "C9", "xla": "C1"}
COLOURS |= {"hand-written": "C7"}
THICKNESS = 0.26


def main(ratios: str, picture: str) -> None:
    results, figure = json.loads(Path(ratios).read_text()), Figure((10, 3.8), layout="constrained")
    for cores, axes in enumerate(figure.subplots(1, 2, sharex=True, sharey=True), start=1):
        own, bars = [each for each in results if each["cores"] == cores], {}
        for row, result in enumerate(own):
            names = [name for name in result["ratios"] if name in COLOURS]
            for n, name in enumerate(names):
                low, middle, high = np.percentile(result["ratios"][name], [0, 50, 100])
                at, spread = (
                    row + (n - (len(names) - 1) / 2) * THICKNESS,
                    [[middle - low], [high - middle]],
                )
                bars[name] = axes.barh(at, middle, THICKNESS, xerr=spread, color=COLOURS[name])
        bars["Devito"] = axes.axvline(1, ymax=0.88, color="black", linestyle="--", linewidth=1)
        axes.set_yticks(range(len(own)), [each["workload"] for each in own])
        axes.set(title=["one core", "two cores"][cores - 1], xlabel="speed against Devito")
        axes.set_ylim(len(own) - 0.5, -1.1)
        axes.legend(
            bars.values(), bars, loc="upper center", ncols=4, fontsize="small", frameon=False
        )
    figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    main(*sys.argv[1:])
