"""Draws models, as plain data, whose equations are well located.

The fields a and b evolve. The fields c and d are constant, c within steady walls and d within walls
that may move. f and g are definitions, and f has conditions of its own.
"""

import math
import random
import re

import numpy as np

AXES = ("z", "y", "x")
STAGES = {"euler": 1, "ab2": 1, "ab3": 1, "rk3": 3, "rk4": 4, "updates": 2}
REDUCTIONS = ("mean", "amin", "amax", "integral", "sum")
POINTS = {"few": 2, "many": 9}
STEPS = 6
# Their arguments have the names of fields, of the parameter and of an axis, which they must hide.
FUNCTIONS = {
    "damped(b, k)": "b / (2 + sin(k))",
    "quotient(k, b)": "damped(k, b)",
    "drifting(a, x)": "a * exp(-k**2 * x / 99) + t * dx",
    "carried(b, a, x)": "wenoz(b, a, x)",
}
OF_ONE_VALUE = (
    *("atan({})", "asin(tanh({}) / 2)", "acos(sin({}) / 2)", "sinh(sin({}))", "cosh(cos({}))"),
    *("clip({}, -0.4137, k**2)", "floor({} + 0.0137)", "(({} + 0.0137) % k)"),
    "atan2({} + 0.0137, k)",
)


class RandomModel:
    """`data` holds the arguments of a model, and `blocks` a split that fits it.

    With `deep`, the model takes several steps on one exchange.
    """

    has_wide_stencils = True
    has_functions = False

    def __init__(self, seed, scheme, axes, deep):
        self.random, self.arrays = random.Random(seed), np.random.default_rng(seed)
        self.wording = random.Random(-seed - 1)  # apart, so that it changes no model's shape
        self.scheme, self.names = scheme, AXES[-axes:]
        self.steps_per_exchange = self.random.choice((2, 3)) if deep else 1
        self.reach = 2 if deep and STAGES[scheme] * axes > 3 else 4  # to keep the grid small
        counts = self.random.sample((3, 2, 1), axes) if axes > 1 else [3]
        self.blocks = dict(zip(self.names, counts, strict=True))
        self.grid = self.axes()
        self.located = {name: self.location() for name in "cdab"}
        self.has_inputs = self.chance(0.5)
        self.data = self.model()

    def chance(self, probability):
        return self.random.random() < probability

    def number(self):
        return round(self.random.uniform(0.2, 1.5) * self.random.choice((-1, 1)), 3)

    def axis(self, name):
        halo = self.reach + 2  # a definition and a mask each read one point further
        if self.steps_per_exchange > 1 and self.blocks[name] > 1:
            halo = (self.reach + 1) * STAGES[self.scheme] * self.steps_per_exchange
        cells = max(9, self.blocks[name] * (halo + 1)) + self.random.randrange(6)
        if name == "x" and self.chance(0.5):
            cells += 36  # a row of several vectors
        low = self.number()
        extent = [low, low + cells * self.random.uniform(0.8, 1.3)]
        return {"cells": cells, "extent": extent, "periodic": self.chance(0.3)}

    def axes(self):
        return {name: self.axis(name) for name in self.names}

    def location(self):
        return frozenset(name for name in self.names if self.chance(0.5))

    def wall_value(self, steady):
        along = self.random.choice(self.names)
        values = [self.number(), f"k * cos({along}) / 2"]
        if not steady:
            values.append(f"k * sin({along} + t)")
        if not steady and self.has_inputs:
            values.append("tide")
        return self.random.choice(values)

    def boundary(self, chance=1.0, steady=False, zero_dirichlet=False):
        def condition():
            value = self.wall_value(steady)
            dirichlet = {"dirichlet": 0 if zero_dirichlet else value}
            robin = {"robin": {"a": abs(self.number()), "b": 2, "value": value}}
            return self.random.choice([dirichlet, dirichlet, {"neumann": value}, robin])

        sides = {
            name: {side: condition() for side in ("low", "high") if self.chance(chance)}
            for name, axis in self.grid.items()
            if not axis["periodic"]
        }
        return {name: each for name, each in sides.items() if each}

    def points(self, count):
        def coordinate(low, high):
            near_a_wall = [low + 0.1, high - 0.1]
            return self.random.choice([*near_a_wall, *[self.random.uniform(low, high)] * 3])

        return {n: [coordinate(*a["extent"]) for _ in range(count)] for n, a in self.grid.items()}

    def inputs(self):
        lengths = {name: axis["cells"] for name, axis in self.grid.items()}
        lengths |= POINTS | {"time": STEPS + 1}
        every = {
            "tide": ["time"],
            "wavelet": ["time", "many"],
            "wind": ["time", *self.names[-2:]],
            "profile": [self.names[0]],
        }
        return {
            name: {"array": self.arrays.uniform(-1, 1, [lengths[d] for d in dims]), "dims": dims}
            for name, dims in every.items()
        }

    def wave(self):
        """A function of the coordinates that differs much from one point to the next."""
        return f"sin({' + '.join(f'{self.number()} * 2 * {name}' for name in self.names)})"

    def averaged(self, name, axes):
        axes = [axis for axis in self.names if axis in axes]
        return f"avg({name}, {', '.join(axes)})" if axes else name

    def leaf(self, at, names=None):
        """A field or definition, brought to `at`. Reads up to one point away."""
        name = self.random.choice(names or ["a", "b", *self.located])
        return self.averaged(name, at ^ self.located[name])

    def source(self, at):
        """A term that reads no field."""
        sources = ["inject(few, k + t)", "inject(many, k + t)"]
        if self.has_inputs:
            sources += [
                "inject(many, wavelet)",
                self.averaged("wind", at & set(self.names[-2:])),
                self.averaged("profile", at & {self.names[0]}),
            ]
        return self.random.choice(sources)

    def coordinate_and_spacing(self, axis):
        return axis, f"d{axis}"

    def width(self, reach):
        return self.random.randint(1, max(1, reach - 1)) if self.has_wide_stencils else 1

    def has_equal_cells(self, axis):
        return True

    def laplacian(self, operand, width):
        return f"laplacian({operand}, order={2 * width})"

    def one_of(self, *forms):
        return self.wording.choice(forms)

    def or_call(self, written_out, call):
        return self.one_of(written_out, call) if self.has_functions else written_out

    def of_one_value(self, function, value):
        return self.one_of(*[f"{function}({{}})"] * 3, *OF_ONE_VALUE).format(value)

    def vector_stencils(self, at, depth, reach):
        return []

    def expression(self, at, depth, reach):
        """Reads fields up to `reach` points away, which is 1 at least."""
        if depth == 0:
            return self.leaf(at)
        choice, axis = self.random.choice, self.random.choice(self.names)
        (coordinate, spacing), width = self.coordinate_and_spacing(axis), self.width(reach)
        order = 2 * width if self.has_equal_cells(axis) else 2

        def here(spent=0):
            return self.expression(at, depth - 1, reach - spent)

        def across(spent):
            return self.expression(at ^ {axis}, depth - 1, reach - spent)

        def velocity():
            return choice([f"{self.leaf(at)} + 0.0137", "k", "-1"])

        def drifting(value):
            text = f"({value} * exp(-k**2 * {coordinate} / 99) + t * {spacing})"
            return self.or_call(text, f"drifting({value}, {axis})") if coordinate == axis else text

        pointwise = [
            lambda: f"({here()} {choice('+-*')} {here()})",
            lambda: self.or_call("({} / (2 + sin({})))", "quotient({}, {})").format(here(), here()),
            lambda: self.of_one_value(choice(["sin", "cos", "tanh", "erf", "abs"]), here()),
            lambda: f"{choice(['min', 'max'])}({here()}, {here()})",
            lambda: f"{choice(['sqrt', 'log'])}(1 + {here()}**2)",
            lambda: f"where({here()} {choice(['<', '>='])} 0.0137, {here()}, {self.number()})",
            lambda: drifting(here()),
            lambda: f"({here()} + {self.source(at)})",
        ]
        stencils = [
            lambda: f"diff({across(width)}, {axis}, order={order})",
            lambda: f"avg({across(width)}, {axis}, order={order})",
            lambda: f"({self.laplacian(here(width), width)} / 4)",
            lambda: f"shift({here(width)}, {axis}, {choice((-1, 1)) * width})",
            lambda: f"upwind({across(width)}, {velocity()}, {axis}, order={2 * width - 1})",
        ]
        if reach > 3 and self.has_wide_stencils:
            weno = self.one_of("weno", *[self.or_call("wenoz", "carried")] * 2)
            stencils.append(lambda: f"{weno}({across(3)}, {velocity()}, {axis})")
        stencils += self.vector_stencils(at, depth, reach)
        return choice(pointwise + 2 * stencils if reach > 1 else pointwise)()

    def field(self, name):
        at, masked = self.located[name], name != "c" and self.chance(0.4)
        steady = name == "c" or self.chance(0.2)
        boundary = self.boundary(steady=steady, zero_dirichlet=masked and self.chance(0.3))
        field = {"at": sorted(at), "boundary": boundary, "initial": self.wave()}
        if masked:
            field["mask"] = f"{self.random.choice([self.wave(), self.leaf(at, 'c')])} > -0.43"
        return field

    def right_hand_side(self, name, other):
        """It always has a stencil on an evolving field, so that stale ghosts show."""
        at, axis = self.located[name], self.random.choice(self.names)
        depth = 2 if len(self.names) == 3 or STAGES[self.scheme] > 2 else 3  # to compile quickly
        text = f"diff({self.leaf(at ^ {axis}, other)}, {axis}) / 2"
        text += f" + {self.expression(at, depth, self.reach)}"
        return f"{text} + {self.source(at)}" if self.chance(0.4) else text

    def add_far_terms(self, new):
        """Samples and reductions, which read other blocks."""
        if self.chance(0.3):
            new["b"] += " + inject(few, sample(a, few))"
        if self.chance(0.4):
            first, second = self.random.sample(REDUCTIONS, 2)
            inner = self.expression(self.location(), 1, self.reach)
            # Undivided, a sum would make the model chaotic, and so magnify round-off.
            cells = math.prod(axis["cells"] for axis in self.grid.values())
            new["a"] += f" + sin({first}({inner} * tanh({second}(c) / {cells} + 1)) / {cells})"

    def equations(self):
        new = {"a": self.right_hand_side("a", "b"), "b": self.right_hand_side("b", "a")}
        if self.steps_per_exchange == 1:
            self.add_far_terms(new)
        # Bounded, since values that blow up would magnify round-off.
        new = {name: f"2 * tanh(({text}) / 3)" for name, text in new.items()}
        if self.scheme != "updates":
            return {"tendencies": new}
        leapfrog = [{"a": new["a"], "b": self.leaf(self.located["b"], "a")}]
        one_by_one = [{name: text} for name, text in new.items()]
        return {"updates": self.random.choice([one_by_one, leapfrog, [new]])}

    def model(self):
        fields = {name: self.field(name) for name in self.located}
        fields["b"]["initial"] += f" + {self.leaf(self.located['b'], 'cd')}"
        at = self.location()
        define = {"f": {"expression": self.expression(at, 1, 1), "boundary": self.boundary(0.7)}}
        self.located["f"] = at
        define["g"] = {"expression": self.expression(self.location(), 1, 2), "boundary": {}}
        sampled = self.expression(self.location(), 1, self.reach - 1)
        series = {
            "sampled": f"sample({sampled}, {self.random.choice(list(POINTS))})",
            "reduced": f"{self.random.choice(REDUCTIONS)}({self.leaf(self.location())})",
        }
        time = {"dt": 0.25, "steps": STEPS, "start": self.number()}
        if self.scheme != "updates":
            time["scheme"] = self.scheme
        if self.scheme in ("ab2", "ab3"):
            time["epsilon"] = self.random.choice((0, 0.1, 0.1))
        return {
            "dtype": "float64",
            "grid": self.grid,
            "parameters": {"k": self.number()},
            "fields": fields,
            "inputs": self.inputs() if self.has_inputs else {},
            "points": {name: self.points(count) for name, count in POINTS.items()},
            "define": define | (FUNCTIONS if self.has_functions else {}),
            **self.equations(),
            "time": time,
            "output": {"series": series},
            "run": {"steps_per_exchange": self.steps_per_exchange},
        }

    def features(self):
        """What the model's steps use, read back from its data."""
        fields, time = self.data["fields"], self.data["time"]
        equations = str(self.data.get("tendencies") or self.data["updates"])
        read = set(re.findall(r"\w+", equations))

        def walls_move(name):
            return bool(re.search(r"\b(t|tide)\b", str(fields[name]["boundary"])))

        def walls_hold_values(field):
            rules = [r for axis in field["at"] for r in field["boundary"].get(axis, {}).values()]
            return any(rule.get("dirichlet") for rule in rules)

        masked = [fields[name] for name in "ab" if "mask" in fields[name]]
        has = {
            self.scheme: True,
            f"{len(self.names)} axes": True,
            "ab2 with epsilon": self.scheme == "ab2" and time["epsilon"],
            "updates in several items": len(self.data.get("updates", [])) > 1,
            "a periodic axis": any(axis["periodic"] for axis in self.grid.values()),
            "a plain mask": any(not walls_hold_values(field) for field in masked),
            "a mask on walls that hold values": any(map(walls_hold_values, masked)),
            "a mask that reads a field": any("c" in field["mask"] for field in masked),
            "few points": "inject(few" in equations,
            "many points": "inject(many" in equations,
            "a sample in an equation": "sample" in read,
            "a reduction in an equation": read & set(REDUCTIONS),
            "a function of the model": read & {key.partition("(")[0] for key in FUNCTIONS},
            "walls that move": walls_move("a") or walls_move("b"),
            "a constant field in steady walls": "c" in read and fields["c"]["boundary"],
            "a constant field in walls that move": "d" in read and walls_move("d"),
            "a definition with conditions": "f" in read and self.data["define"]["f"]["boundary"],
            "an input on the grid": read & {"wind", "profile"},
            "an input at points": "wavelet" in read,
            "an input on a wall": "tide" in str([fields["a"], fields["b"]]),
        }
        return {feature for feature, present in has.items() if present}
