"""Draws models that do nothing but solve for p, or for p and q."""

import numpy as np

from .random_geometry import CurvedModel

OPERATORS = {
    "tridiagonal": ["one axis"],
    "transform": ["poisson", "helmholtz"],
    "multigrid": ["poisson", "helmholtz", "varying", "varying"],
    "krylov": ["advection", "order 4", "cross terms", "pair", "pair", "varying"],
}
"""Those that each method is for."""
LANDS = ("none", "mask", "free_slip", "no_slip")
MOST_CELLS = {1: 70, 2: 34, 3: 11}
TOLERANCES = {"float64": 1e-12, "float32": 1e-6}


class SolveModel(CurvedModel):
    """A steady problem, or two implicit steps, with one of the `OPERATORS` and of the `LANDS`.

    The input `wet` is 1 at sea. The constant field c, which is positive, gives coefficients.
    `method` is forced if it suits the equation, and otherwise halo chooses.
    """

    def __init__(self, seed, operator, axes, shape, land, dtype, method):
        self.operator, self.land, self.dtype, self.method = operator, land, dtype, method
        self.is_wide = operator in ("order 4", "cross terms")
        if self.is_wide and land != "none":
            self.land = "mask"  # the oracle knows coasts only for stencils on the unknown itself
        axes = max(axes, 2) if operator == "cross terms" else axes
        super().__init__(seed, "updates", axes, False, shape)

    def axis(self, name):
        """The blocks are uneven, and along some axes as narrow as the stencil allows."""
        fewest = max(3, self.blocks[name] * (2 if self.is_wide or self.shape == "fold" else 1) + 1)
        most = fewest + 2 if self.chance(0.25) else MOST_CELLS[len(self.names)]
        cells, low = self.random.randint(fewest, most), self.number()
        if self.blocks[name] > 1 and cells % self.blocks[name] == 0:
            cells += 1
        extent = [low, low + cells * self.random.choice((0.4, 0.9, 1.3))]
        return {"cells": cells, "extent": extent, "periodic": self.chance(0.3)}

    def location(self):
        return frozenset(name for name in self.names if self.chance(0.25))

    def sea(self):
        """Scattered islands, and two dykes across the longest axis, which make lakes."""
        wet = self.arrays.random([axis["cells"] for axis in self.grid.values()]) > 0.12
        rows = np.moveaxis(wet, np.argmax(wet.shape), 0)
        if len(rows) > 7 and self.chance(0.7):
            rows[[len(rows) // 3, -3]] = False
        wet[(slice(2),) * wet.ndim] = True
        return wet * 1.0

    def inputs(self):
        inputs = super().inputs()
        kept = ["profile", "relief"] if self.is_steady else ["profile", "relief", "tide"]
        wet = {"array": self.sea(), "dims": list(self.names)}
        return {name: inputs[name] for name in kept} | {"wet": wet}

    def unknown(self, at, is_closed):
        has_coast = self.land.endswith("slip")
        boundary = self.boundary(0.7 if has_coast else 1, steady=self.is_steady)
        if is_closed:
            for sides in boundary.values():
                sides |= {side: {"neumann": self.wall_value(self.is_steady)} for side in sides}
        field = {"at": sorted(at), "boundary": boundary, "initial": f"1 + {self.wave()}"}
        if self.land != "none":
            field["mask"] = f"{self.averaged('wet', at)} > 0.99"
        return field | ({"coast": self.land} if has_coast else {})

    def coefficient_field(self, at):
        """Its walls mirror it, which keeps the operator self-adjoint for an unknown on faces."""
        walls = {
            axis: {side: {"neumann": 0} for side in sides}
            for axis, sides in self.boundary().items()
        }
        initial = f"exp({self.random.choice((0.5, 2))} * {self.wave()})"
        return {"at": sorted(at), "boundary": walls, "initial": initial, "scalar": True}

    def diffusion(self, axes):
        growth = " * (2 + sin(t))" if self.chance(0.5) else ""
        fluxes = (f"{axis}=avg(c, {axis}){growth} * diff(p, {axis})" for axis in axes)
        return f"div({', '.join(fluxes)})"

    def advection(self, axes):
        def flux(axis):
            speed = f"0.3 * {self.wave()}"
            carried = self.random.choice([f"avg(p, {axis})", f"upwind(p, {speed}, {axis})"])
            return f"{axis}={speed} * {carried}"

        return f"div({', '.join(map(flux, axes))})"

    def single(self, is_damped):
        """The left side for p alone, and the methods that suit it besides `krylov`."""
        operator, axes = self.operator, self.names
        if operator == "one axis":
            axes = [self.random.choice(self.names)]
            operator = self.random.choice(["poisson", "helmholtz", "varying", "advection"])
        crosses_fold = self.shape == "fold" and "y" in axes
        laplacian = f"laplacian(p, {', '.join(axes)})"
        methods = ["tridiagonal"] if len(axes) == 1 and not crosses_fold else []
        if operator == "advection":
            return f"{laplacian} - {self.advection(axes)} - 2 * p", methods
        if operator == "cross terms":
            one, other = self.random.sample(self.names, 2)
            cross = f"avg(diff(diff(p, {one}), {other}), {one}, {other})"
            wide = [f"{laplacian} + {cross} / 2 - p", f"laplacian({laplacian}) / 9 + p"]
            return self.random.choice(wide), []
        damping = f" - {abs(self.number())} * p" if is_damped or operator == "helmholtz" else ""
        if operator == "order 4":
            terms = (f"laplacian(p, {a}, order={2 + 2 * self.has_equal_metrics(a)})" for a in axes)
            return " + ".join(terms) + damping, []
        is_on_fold = self.shape == "fold" and "y" in self.at
        # A wall's own faces read the ghosts of c, and halo does not see that these keep a symmetry.
        is_on_walls = any(not self.grid[axis]["periodic"] for axis in self.at)
        if not (is_on_fold or (operator == "varying" and is_on_walls)):
            methods.append("multigrid")
        if operator == "varying":
            return self.diffusion(axes) + (damping and f"{damping} * c"), methods
        if self.shape != "fold" and set(self.geometry) <= {"sphere"} and self.land == "none":
            methods.append("transform")
        return laplacian + damping, methods

    def pair(self, is_damped):
        """The left sides for p and q, and where q sits."""
        axis, kind = self.random.choice(self.names), self.random.choice(["spin", "layers", "wave"])
        if kind == "wave" and not self.land.endswith("slip"):
            left = {"p": f"p + div({axis}=q)", "q": f"q + diff(p, {axis}) - laplacian(q) / 4"}
            return left, self.at ^ {axis}
        if kind == "layers" and not is_damped:
            return {"p": "laplacian(p) + c * (q - p)", "q": "laplacian(q) + c * (p - q)"}, self.at
        return {"p": "p - laplacian(p) + 2 * q", "q": "q - laplacian(q) / 3 - 2 * p"}, self.at

    def right_side(self, name):
        right = self.wave()
        if self.land in ("none", "mask") and self.shape != "fold" and self.chance(0.25):
            right += " + inject(few, k)" if self.is_steady else ""
        if not self.is_steady or self.chance(0.3):
            right += self.random.choice([f" + old({name}) / 4", f" + tanh(old(laplacian({name})))"])
        return right

    def solves(self, left):
        """Coupled equations have one size, or their right sides would have no common mean."""
        right = {name: self.right_side(name) for name in left}
        size = self.random.choice((1, 1, -1, -1, 1e-12, -1e12))
        options = f"tolerance={TOLERANCES[self.dtype]}, method={self.method}"
        return {
            name: f"solve({size} * ({left[name]}) == {size} * ({right[name]}), {options})"
            for name in left
        }

    def model(self):
        self.is_steady, self.at, is_closed = self.chance(0.6), self.location(), self.chance(0.45)
        # Across the fold a vector changes its sign, so what is free there is not a constant.
        is_damped = self.shape == "fold" and len(self.at) == 1 and self.at != {"z"}
        fields = {"c": self.coefficient_field(self.at), "p": self.unknown(self.at, is_closed)}
        if self.operator == "pair":
            (left, at), methods = self.pair(is_damped), []
            fields["q"] = self.unknown(at, is_closed)
        else:
            text, methods = self.single(is_damped or self.chance(0.15))
            left = {"p": text}
        if self.method not in ("auto", "krylov", *methods):
            self.method = "auto"
        item = self.solves(left)
        steps = {"updates": [item], "time": {"dt": 0.25, "steps": 2, "start": self.number()}}
        return self.declared_grid() | {
            "dtype": self.dtype,
            "parameters": {"k": self.number()},
            "fields": fields,
            "inputs": self.inputs(),
            "points": {"few": self.points(2)},
            "define": {},
            **({"constraints": [item]} if self.is_steady else steps),
            "output": {"series": {}},
        }
