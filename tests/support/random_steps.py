"""Draws models that also have constraints, updates beside tendencies, repeats and solves."""

from .random_geometry import CurvedModel
from .random_model import STAGES

ASSIGNED = "abep"


class SteppedModel(CurvedModel):
    """Items assign a and b, which also have the usual equations, and e and p, which have none.

    No item leaves its field as it was when it runs twice, so that a needless run shows.
    With `deep` there is no solve and no repeat, since each takes exchanges of its own.
    """

    has_wide_stencils = False

    def axis(self, name):
        axis = super().axis(name)
        if self.steps_per_exchange > 1 and self.blocks[name] > 1:
            more = self.blocks[name] * self.steps_per_exchange * 24 * (STAGES[self.scheme] + 1)
            low, high = axis["extent"]
            axis |= {"cells": axis["cells"] + more, "extent": [low, high + more]}
        return axis

    def term(self, name):
        """Most terms read a single field, so that some constraints are spared after updates."""
        at, axis = self.located[name], self.random.choice(self.names)
        if self.chance(0.25):
            return f"tanh({self.expression(at, 1, 2)})"
        return f"tanh(diff({self.leaf(at ^ {axis}, ASSIGNED)}, {axis}) + t)"

    def plain(self):
        names = self.random.sample(ASSIGNED, self.random.choice((1, 1, 2)))
        return {name: f"0.8 * {name} + 3 * stage_dt * {self.term(name)}" for name in names}

    def solve(self):
        name, axes = self.random.choice(ASSIGNED), ", ".join(self.some_axes())
        other = self.leaf(self.located[name], ASSIGNED.replace(name, ""))
        left = f"{name} - stage_dt * (2 + sin({other})) * laplacian({name}, {axes})"
        if self.chance(0.5):
            left = f"{name} - stage_dt * laplacian({name}, {axes})"
        right = f"old({name}) + dt * {other} + old(laplacian({name})) / 20"
        return {name: f"solve({left} == {right}, tolerance=1e-13)"}

    def item(self, depth):
        if self.steps_per_exchange > 1:
            return self.plain()
        if depth and self.chance(0.3):
            return {"repeat": 2, "updates": self.items(2, depth - 1)}
        return self.solve() if self.chance(0.3) else self.plain()

    def items(self, most, depth):
        return [self.item(depth) for _ in range(self.random.randint(1, most))]

    def equations(self):
        equations = super().equations()
        if self.chance(0.85):
            equations["constraints"] = self.items(3, 1)
        if self.chance(0.85):
            equations["updates"] = equations.get("updates", []) + self.items(2, 2)
        return equations

    def model(self):
        self.located |= {name: self.location() for name in "ep"}
        return super().model()

    def features(self):
        constraints, updates = (str(self.data.get(key, "")) for key in ("constraints", "updates"))
        has = {
            "constraints": constraints,
            "updates beside tendencies": updates and "tendencies" in self.data,
            "a solve in constraints": "solve" in constraints,
            "a solve in updates": "solve" in updates,
            "a repeat": "repeat" in constraints + updates,
        }
        return {feature for feature, present in has.items() if present}


class SteadyModel(SteppedModel):
    """A model without time, which has only constraints."""

    def inputs(self):
        return {name: each for name, each in super().inputs().items() if "time" not in each["dims"]}

    def equations(self):
        return {"constraints": [*self.items(2, 1), self.solve(), self.plain()]}

    def model(self):
        self.has_inputs = False
        return {key: value for key, value in super().model().items() if key != "time"}
