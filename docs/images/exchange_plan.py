"""Draws exchange_plan.png from a real plan: `python docs/images/exchange_plan.py`."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

import halo
from halo.exchange.plan import Copy, Message

KINDS = {
    "owned": "#b9c4d0",
    "not yet filled": "#ffffff",
    "message along y": "#2a78b5",
    "from the wall's condition": "#e8a33d",
    "message along x": "#3f9e6e",
    "slack": "#6b5b7b",
}
OWNED, EMPTY, ALONG_Y, WALL, ALONG_X, SLACK = range(len(KINDS))

grid = halo.Grid(y=halo.Axis(6, (0, 6)), x=halo.Axis(7, (0, 7), periodic=True))
fields = {"h": halo.Field(boundary={"y": halo.Neumann(0)})}
domain = halo.Domain(grid, fields, transport="serial", blocks={"y": 2, "x": 2})
rows, columns = domain.layout("h").block_shape
owned = np.asarray(domain.owned("h")).reshape(2, rows, 2, columns).swapaxes(1, 2)
blocks = np.where(owned, OWNED, EMPTY)


def paint(operation, position):
    if isinstance(operation, Message):
        if operation.sources[2 * position[0] + position[1]] < 0:
            return
        (parcel,) = operation.parcels
        strip, at = parcel.strip, parcel.write_at[position[operation.axis]]
        kind = (ALONG_Y, ALONG_X)[operation.axis]
    else:
        strip, at = operation.strip, operation.write_at
        if isinstance(operation, Copy):
            kind, acts = SLACK, operation.layers[position[strip.axis], 0] != at
        else:
            kind, acts = WALL, position[strip.axis] == operation.side
        if not acts:
            return
    start = list(strip.start)
    start[strip.axis] = at
    blocks[position][tuple(slice(i, i + n) for i, n in zip(start, strip.shape, strict=True))] = kind


def draw(panel, title):
    colours = ListedColormap(list(KINDS.values()))
    for j, i in np.ndindex(2, 2):
        x, y = np.arange(columns + 1) + i * (columns + 0.7), np.arange(rows + 1) + j * (rows + 0.7)
        style = {"cmap": colours, "vmin": 0, "vmax": SLACK, "edgecolors": "#555", "linewidth": 0.4}
        panel.pcolormesh(x, y, blocks[j, i], **style)
    panel.set(
        title=title, aspect="equal", xticks=[], yticks=[], xlabel="x, periodic", frame_on=False
    )
    panel.use_sticky_edges = False
    panel.margins(0.01)


figure, panels = plt.subplots(
    1, 3, figsize=(10, 3.5), layout="constrained", gridspec_kw={"wspace": 0.1}
)
draw(panels[0], "6 x 7 cells in 2 x 2 blocks")
panels[0].set_ylabel("y, between walls")
operations = [each for phase in domain._plan(fields).phases for each in phase]
for axis, title in enumerate(["after the sweep along y", "after the sweep along x"]):
    for operation in operations:
        if (operation if isinstance(operation, Message) else operation.strip).axis == axis:
            for position in np.ndindex(2, 2):
                paint(operation, position)
    draw(panels[axis + 1], title)
keys = [Patch(facecolor=colour, edgecolor="#555", label=kind) for kind, colour in KINDS.items()]
figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=90)
