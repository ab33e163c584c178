"""Draws a model with fewer axes twice: within walls, and as a basin that coasts cut out of land."""

import numpy as np

from .numpy_grid import face_coordinates
from .random_columns import ColumnModel

LAND = 3  # cells


class ColumnBasin(ColumnModel):
    """`data` has walls all round. In `with_land()`, there are coasts on the sides in `land`.

    A coast's own faces are not wet, so only values in the cells are added up along an axis.
    """

    def __init__(self, seed, scheme, axes, kind):
        super().__init__(seed, scheme, axes, "stretched", kind)

    def axes(self):
        grid = super().axes()
        self.land = {
            name: [side for side in ("low", "high") if not line["periodic"] and self.chance(0.6)]
            for name, line in grid.items()
        }
        self.coasts = {name: self.random.choice(["free_slip", "no_slip"]) for name in "cdqabep"}
        return grid

    def sides(self, axis):
        return tuple(side for side in super().sides(axis) if side not in self.land[axis])

    def formula(self, at, axes):
        return "k * t"

    def field_at(self, name, at, axes):
        own, faces = self.spans[name], self.located[name]
        if own <= axes:
            return super().field_at(name, at, axes)
        text = self.taken_along(self.averaged(name, faces - axes), own - axes, axes & own)
        return self.averaged(text, (at ^ faces) & own & axes)

    def reduction(self, at, axes, depth, crossed):
        over = self.some(self.every, 0.3) | {self.pick(self.every)}
        inner = self.having(over, frozenset(), axes | over, depth, crossed | at)
        return self.averaged(self.taken_along(inner, over, axes - over), at)

    def cumint(self, at, axes, depth, crossed):
        axis = self.pick(filter(self.sides, axes - crossed))
        inner = self.having({axis}, frozenset(), axes, depth, crossed | at)
        text = f"(cumint({inner}, {axis}, {self.random.choice(self.sides(axis))}) / 9)"
        return self.averaged(text, at ^ {axis})

    def walls(self, owner, chance=1.0):
        """They are those of the coast, but for a drag on the real walls across one axis."""
        boundary = {}
        for axis in sorted(self.spans[owner]):
            if owner == "f" or self.grid[axis]["periodic"]:
                continue
            on_faces = axis in self.located[owner]
            kind = "neumann" if self.coasts[owner] == "free_slip" and not on_faces else "dirichlet"
            boundary[axis] = {"low": {kind: 0}, "high": {kind: 0}}
            if axis == self.across and not on_faces and owner in "abep":
                drag = {"neumann": f"-0.3 * abs(old({owner})) * {owner}"}
                boundary[axis] |= dict.fromkeys(self.sides(axis), drag)
        return boundary

    def field(self, name):
        return {key: value for key, value in super().field(name).items() if key != "mask"}

    def model(self):
        return super().model() | {"inputs": {}}

    def with_land(self):
        """The land's cells mirror those of the sea, as the ghosts beyond a wall do."""
        grid, fields = dict(self.data["grid"]), {}
        for name in (name for name in grid if self.land[name]):
            faces = face_coordinates(grid[name])
            grid[name] = {
                "faces": np.pad(faces, self.margins(name), "reflect", reflect_type="odd").tolist()
            }
        for name, field in self.data["fields"].items():
            own = sorted(self.spans[name])
            walls = field["boundary"]
            boundary = {x: {side: walls[x][side] for side in self.sides(x)} for x in walls}
            fields[name] = field | {"boundary": {x: each for x, each in boundary.items() if each}}
            if own:
                mask = " and ".join(["1", *(text for axis in own for text in self.at_sea(axis))])
                fields[name] |= {"mask": mask, "coast": self.coasts[name]}
        return self.data | {"grid": grid, "fields": fields}

    def margins(self, axis):
        return tuple(LAND * (side in self.land[axis]) for side in ("low", "high"))

    def at_sea(self, axis):
        low, high = face_coordinates(self.data["grid"][axis])[[0, -1]]
        tests = {"low": f"{axis} > {low + 0.01}", "high": f"{axis} < {high - 0.01}"}
        return [tests[side] for side in self.land[axis]]

    def sea_of(self, name, array):
        margins = [self.margins(axis) for axis in self.names if axis in self.spans.get(name, ())]
        return array[tuple(slice(low, -high or None) for low, high in margins)]
