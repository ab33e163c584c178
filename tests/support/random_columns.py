"""Draws models with fields on fewer axes, functions along axes, and walls that read fields.

The fields c, a and b have every axis. The fields d, e and p lie in one plane, q lies along other
axes, and n is one number. Only c and d are constant. f is a definition with conditions of its own.
"""

import re

from .random_geometry import CurvedModel
from .random_model import STAGES

STEPS = 3
SIDES = ("low", "high")
NOWHERE = frozenset()


class ColumnModel(CurvedModel):
    """The `kind` says what joins the tendencies: "plain" updates, a "repeat" or "solves".

    In a "whole repeat" the plane has every axis.
    In a "deep" model only a and b change, and two steps run on one exchange.
    Along the axis `across`, walls may read fields.
    """

    def __init__(self, seed, scheme, axes, shape, kind):
        self.kind, self.has_repeat = kind, kind.endswith("repeat")
        super().__init__(seed, scheme, 3 if shape == "fold" else axes, False, shape)

    # The grid, and the fields' places on it.

    def axes(self):
        if self.shape in ("box", "stretched", "scaled"):
            self.names = tuple(self.random.sample(self.names, len(self.names)))
        lacking = self.random.choice(self.names)
        if self.shape in ("fold", "sphere"):
            lacking = "z" if "z" in self.names else "x"
        if self.kind == "whole repeat":
            lacking = None
        self.every, self.plane = frozenset(self.names), frozenset(self.names) - {lacking}
        return super().axes()

    def axis(self, name):
        in_a_block = 7
        if self.blocks[name] > 1 and name in self.plane:
            in_a_block = {"repeat": 11, "whole repeat": 21}.get(self.kind, in_a_block)
        if self.blocks[name] > 1 and self.kind == "deep":
            in_a_block = 14 * STAGES[self.scheme]
        cells, low = self.blocks[name] * in_a_block + self.random.randrange(3), self.number()
        extent = [low, low + cells * self.random.uniform(0.8, 1.3)]
        return {"cells": cells, "extent": extent, "periodic": self.chance(0.25)}

    def variations(self):
        one, other = self.random.choices(sorted(self.plane), k=2)
        return [f"sin({self.number()} * {one})", f"cos({self.number()} * {one} + {other} / 2)"]

    def has_metrics(self, axes):
        """Whether lengths vary along these axes only."""
        if "sphere" in self.geometry and "thickness" not in self.geometry:
            return axes >= ({"x", "y"} if self.shape == "fold" else {"y"})
        return not self.geometry or axes >= self.plane

    def some(self, axes, chance=0.5):
        return frozenset(axis for axis in sorted(axes) if self.chance(chance))

    def pick(self, names):
        return self.random.choice(sorted(names))

    def sides(self, axis):
        line = self.grid[axis]
        return () if line["periodic"] else SIDES[:1] if line.get("fold") else SIDES

    def place_fields(self):
        other = {"z"} if self.shape == "fold" else self.some(self.plane) | self.every - self.plane
        other = self.every - self.plane if other == self.every else frozenset(other)
        self.spans = {"c": self.every, "d": self.plane, "q": other, "n": NOWHERE}
        self.spans |= {"a": self.every, "b": self.every, "e": self.plane, "p": self.plane}
        if self.kind == "deep":
            del self.spans["e"], self.spans["p"]
        self.located = {name: self.some(axes, 0.4) for name, axes in self.spans.items()}
        if self.has_repeat:  # as a velocity and a height, so that halos grow slowly
            self.located["p"] = self.located["e"] ^ {self.pick(self.plane)}

    # Expressions. Each sits `at` a location, and varies along some of the `axes` at most.

    def taken_along(self, text, over, axes):
        """The text without the axes `over`."""
        functions = ["amin", "amax", "sum"]
        if self.has_metrics(axes | over) and (over == self.every or self.has_metrics(axes)):
            functions += ["mean", "integral"] * 2
        if all(map(self.sides, over)) and self.chance(0.4):
            for axis in sorted(over):
                text = f"edge({text}, {axis}, {self.random.choice(self.sides(axis))})"
            return text
        function = self.random.choice(functions)
        named = ", ".join(self.random.sample(sorted(over), len(over)))
        divisor = f" / {9 ** len(over)}" if function in ("sum", "integral") else ""
        return f"({function}({text}, {named}){divisor})"

    def field_at(self, name, at, axes):
        text, own = name, self.spans[name]
        if own - axes:
            text = self.taken_along(name, own - axes, axes & own)
        return self.averaged(text, (at ^ self.located[name]) & own & axes)

    def leaf(self, at, axes, having=NOWHERE, names=None):
        names = [name for name in names or self.spans if having <= self.spans[name]]
        return self.field_at(self.random.choice(names), at, axes)

    def formula(self, at, axes):
        choices = ["k * t", "tide"]
        if self.has_metrics(axes) and (self.shape != "fold" or axes >= self.plane):
            choices += [f"sin({axis}) * d{axis}" for axis in sorted(axes)]
        for name, dims in (("wind", self.names[-2:]), ("profile", self.names[:1])):
            if axes >= set(dims):
                choices.append(self.averaged(name, at & set(dims)))
        return self.random.choice(choices)

    def term(self, at, axes, depth, crossed=NOWHERE):
        """Stencils along the `crossed` axes read it, so it has no cumint along those."""
        if depth == 0:
            return self.leaf(at, axes)
        choices = [self.pointwise, *[self.stencil] * 2 * bool(axes)]
        if self.kind != "deep":
            has_cumint = self.has_metrics(axes) and any(map(self.sides, axes - crossed))
            choices += [self.reduction, *[self.cumint] * has_cumint]
        return self.random.choice(choices)(at, axes, depth - 1, crossed)

    def having(self, own, at, axes, *how):
        """A term that surely has its `own` axes."""
        rest = self.term(at, axes, *how)
        return f"({self.leaf(at, axes, own)} {self.random.choice('+*')} {rest})"

    def pointwise(self, at, axes, *how):
        other = self.term(at, axes, *how) if self.chance(0.5) else self.formula(at, axes)
        return f"({self.term(at, axes, *how)} {self.random.choice('-*')} sin({other}))"

    def stencil(self, at, axes, depth, crossed):
        forms = ["avg({}, {})", "upwind({}, k, {})", "shift({}, {}, 1)", "shift({}, {}, -1)"]
        if self.has_metrics(axes):
            forms += ["diff({}, {})", "diff({}, {})", "div({1}={0})", "laplacian({}, {})"]
        form, axis = self.random.choice(forms), self.pick(axes)
        source = at if form.startswith(("shift", "laplacian")) else at ^ {axis}
        return form.format(self.having({axis}, source, axes, depth, crossed | {axis}), axis)

    def reduction(self, at, axes, depth, crossed):
        over = self.some(self.every, 0.3) | {self.pick(self.every)}
        inner = self.having(over, at - over | self.some(over), axes | over, depth, crossed)
        if self.chance(0.15):  # the operand may then lack those axes
            inner = self.leaf(at - over, axes | over)
        return self.taken_along(inner, over, axes - over)

    def cumint(self, at, axes, depth, crossed):
        axis = self.pick(filter(self.sides, axes - crossed))
        inner = self.having({axis}, at - {axis}, axes, depth, crossed)
        text = f"cumint({inner}, {axis}, {self.random.choice(self.sides(axis))}) / 9"
        return f"({text})" if axis in at else f"avg({text}, {axis})"

    def wave_along(self, axes):
        return f"sin({' + '.join(['k', *(f'{self.number()} * 2 * {x}' for x in sorted(axes))])})"

    # Walls.

    def is_constant(self, name):
        return name in ("cdqn" if self.kind == "deep" else "cd")

    def local_value(self, owner):
        values = [self.number(), f"k * cos({self.pick(self.spans[owner])}) / 2"]
        if not self.is_constant(owner):
            values += ["k * sin(t)", "tide"]
        return self.random.choice(values)

    def coupled_value(self, owner, axis, names):
        """It reads some of these fields. It is linear in its own, and has no other unknown."""
        axes, at = self.spans[owner], self.located[owner] - {axis}
        is_implicit = owner in self.solved and owner in names and self.chance(0.7)
        name = owner if is_implicit else self.random.choice(names)
        along = axes & self.spans[name] - {axis}

        def edge_at(at):
            moved = (at ^ self.located[name]) & self.spans[name] & axes - {axis}
            text = self.field_at(name, self.located[name] & axes, axes)
            if name in self.solved and name != owner:
                text = f"old({text})"
            return self.averaged(text, moved)

        text = edge_at(at)
        if name == "a" and self.second and owner != "f":
            # In a corner, halo applies another such wall only if a stencil reaches it anyway.
            text = f"shift({text}, {self.second}, 1) + shift({text}, {self.second}, -1) / 4"
        elif along and self.has_metrics(axes) and self.chance(0.4):
            other = self.pick(along)
            text += f" + diff({edge_at(at ^ {other})}, {other})"
        if name == owner and owner in self.solved:
            return f"-0.1 * (1 + tanh(old({name}))) * ({text}) + sin(t)"
        if self.chance(0.3):
            return f"0.3 * ({text})"
        others = ["t", "tide", axis]
        if self.names[0] in axes - {axis}:
            others += [self.averaged("profile", at & {self.names[0]})] * 2
        return f"0.5 * tanh({text} + {self.random.choice(others)})"

    def readable(self, owner, axis):
        """The fields that a wall may read, in an order that the oracle can follow."""
        order = list(self.spans)
        if owner in "cdqn":
            return []
        if owner == "a" and axis == self.second:
            return list("cdqn")
        if axis != self.across:
            return []
        names = []
        for name in order:
            is_earlier = order.index(name) < order.index(owner)
            has_same_axes = self.spans[name] <= self.spans[owner]
            if is_earlier or (name not in self.pinned and has_same_axes):
                names.append(name)
        if self.second and (owner == "a" or self.second not in self.spans[owner]):
            return [name for name in names if name != "a"]
        return names

    def walls(self, owner, chance=1.0):
        axes, boundary = self.spans[owner], {}
        for axis in sorted(axes):
            names = list(self.spans)[:-1] if owner == "f" else self.readable(owner, axis)
            for side in (side for side in self.sides(axis) if self.chance(chance)):
                kinds = ["dirichlet", "neumann", "robin"][: 3 if self.has_metrics(axes) else 1]
                kind, value = self.random.choice(kinds), self.local_value(owner)
                pins = kind == "dirichlet" and axis in self.located[owner]
                may_couple = not pins or owner in self.pinned or owner == "f"
                if names and may_couple and self.chance(0.7):
                    value = self.coupled_value(owner, axis, names)
                if kind == "robin":
                    value = {"a": abs(self.number()), "b": 2, "value": value}
                boundary.setdefault(axis, {})[side] = {kind: value}
        return boundary

    def field(self, name):
        axes, at = self.spans[name], self.located[name]
        field = {"at": sorted(at), "boundary": self.walls(name), "initial": self.wave_along(axes)}
        if axes != self.every:
            field["axes"] = self.random.sample(sorted(axes), len(axes))
        if name not in "cdn" and self.chance(0.3):
            field["mask"] = f"{self.wave_along(axes)} > -0.6"
        if name not in "cd" and self.chance(0.3):
            field["initial"] += f" + {self.leaf(at, axes, names='cd')}"
        return field

    # Equations.

    def value(self, name, depth=2):
        return f"tanh({self.term(self.located[name], self.spans[name], depth)})"

    def item(self, names):
        return {name: f"0.7 * {name} + {self.value(name, 1)} / 2" for name in names}

    def substep(self, name, other):
        """It reads the rest of the model only as a coefficient or a force."""
        at, plane = self.located[name], self.plane
        (axis,), second = at ^ self.located[other], self.pick(plane)

        def given(at):
            return self.random.choice(
                [self.leaf(at, plane, names="abcdn"), self.formula(at, plane)]
            )

        text = f"diff(cos({given(at ^ {axis})}) * {other}, {axis}) + {given(at)}"
        if self.chance(0.4):
            text += f" + laplacian({name}, {second}) / 4"
        return {name: f"0.9 * {name} + 0.3 * tanh({text})"}

    def substeps(self, count):
        turn = [self.substep("e", "p"), self.substep("p", "e")]
        return {"repeat": count, "updates": [turn[0] | turn[1]] if self.chance(0.3) else turn}

    def repeat(self):
        if self.chance(0.25):
            return {"repeat": 2, "updates": [self.substeps(5), self.item("b")]}
        return self.substeps(self.random.choice((5, 7, 11)))

    def solve(self, name):
        at, axes = self.located[name], self.spans[name]
        others = [other for other in self.spans if other not in (name, "f")]
        left = f"(2 + sin(old({self.leaf(at, axes, names=others)}))) * {name}"
        if self.chance(0.4):
            left = f"2 * {name}"
        if axes and self.has_metrics(axes):
            along = self.some(axes, 0.7 if name == "p" else 0.2) | {self.pick(axes)}
            along |= axes & {self.across}
            left += f" - dt * laplacian({name}, {', '.join(sorted(along))})"
        return {name: f"solve({left} == old({name} + {self.value(name, 1)}), tolerance=1e-13)"}

    def equations(self):
        if self.kind == "deep":
            new = {name: self.value(name, 1) for name in "ab"}
            equations = {"updates": [new]} if self.scheme == "updates" else {"tendencies": new}
            return equations | {"run": {"steps_per_exchange": 2}}
        first = self.random.sample("abepqn", 3)
        new = {name: self.value(name, 1 if self.kind != "plain" else 2) for name in first}
        updates = [new] if self.scheme == "updates" else []
        if self.has_repeat:
            updates.append(self.repeat())
        updates += map(self.solve, self.solved)
        updates.append(self.item([name for name in "abepqn" if name not in first]))
        if self.scheme == "updates":
            return {"updates": updates}
        constraints = []
        if self.chance(0.3):  # they read what the updates change, and so follow those too
            constraints = [
                self.substeps(5) if self.has_repeat else self.item(list(updates[-1])[:2])
            ]
        return {"tendencies": new, "constraints": constraints, "updates": updates}

    def couple(self):
        """Choose the walls that read fields. Those of a may lie along a `second` axis too."""
        bounded = [axis for axis in self.names if self.sides(axis)]
        self.random.shuffle(bounded)
        if self.has_repeat:
            bounded.sort(key=lambda axis: axis not in self.plane)
        self.across, self.second = [*bounded, None, None][:2]
        self.solved = []
        if self.kind == "solves":
            self.solved = self.random.choice(["p", "p", "b", "q", "bn"])
        if self.chance(0.6) or self.shape == "fold" or self.second in self.located["a"]:
            self.second = None
        self.pinned = {
            n for n, at in self.located.items() if self.across in at and self.chance(0.7)
        }

    def definition(self):
        axes = self.every if self.kind == "deep" or self.chance(0.5) else self.plane
        at = self.some(axes)
        text = f"{self.leaf(at, axes, axes)} * {self.leaf(at, axes)}"
        self.spans["f"], self.located["f"] = axes, at
        return {"expression": text, "boundary": self.walls("f", 0.6)}

    def model(self):
        self.place_fields()
        self.couple()
        fields = {name: self.field(name) for name in self.spans}
        define = {"f": self.definition()}
        time = {"dt": 0.25, "steps": STEPS, "start": self.number()}
        inputs = self.inputs()
        return self.declared_grid() | {
            "dtype": "float64",
            "parameters": {"k": self.number()},
            "fields": fields,
            "inputs": {name: inputs[name] for name in ("tide", "wind", "profile")},
            "define": define,
            **self.equations(),
            "time": time if self.scheme == "updates" else time | {"scheme": self.scheme},
            "output": {"series": {"total": self.term(NOWHERE, NOWHERE, 1)}},
        }

    def features(self):
        """What the model's steps and walls use, read back from its data."""
        fields = self.data["fields"]
        equations = str([self.data.get("tendencies"), self.data.get("updates")])
        found = {self.shape, self.kind, self.scheme, f"{len(self.names)} axes"}
        found |= {"constraints"} if self.data.get("constraints") else set()
        found |= set(re.findall(r"(sum|mean|integral|amin|amax|cumint|edge)\(", equations))
        for name, field in fields.items():
            for axis, sides in field["boundary"].items():
                for rule in sides.values():
                    found |= self.features_of_wall(name, axis, rule)
        return found

    def features_of_wall(self, name, axis, rule):
        ((kind, value),) = rule.items()
        words = set(re.findall(r"\w+", str(value["value"] if kind == "robin" else value)))
        has = {
            f"{kind} on {'faces' if axis in self.located[name] else 'centres'}": True,
            "a stencil along a wall": "diff" in words,
            "a wall that reads a wall's face": words & self.pinned,
            "a wall that reads its unknown": name in self.solved and name in words,
            "a wall of fewer axes": self.spans[name] != self.every,
        }
        return {feature for feature, present in has.items() if present and words & set(self.spans)}
