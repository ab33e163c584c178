"""Draws models, as plain data, whose equations are well located."""

import random

NAMES = ("z", "y", "x")
WIDEST = 4


class RandomModel:
    def __init__(self, seed):
        self.random, self.names = random.Random(seed), NAMES[seed % 3 :]
        self.grid = {name: self.axis() for name in self.names}
        self.located = {name: self.location() for name in "abc"}
        self.blocks = dict(zip(self.names, self.random.sample((3, 2, 1), 3), strict=False))
        self.blocks = self.blocks if len(self.names) > 1 else {"x": 3}
        self.data = self.model()

    def number(self):
        return round(self.random.uniform(0.2, 1.5) * self.random.choice((-1, 1)), 3)

    def axis(self):
        cells, low = (
            self.random.choice((13, 17, 19) if len(self.names) == 3 else (13, 29, 53)),
            self.number(),
        )
        extent = [low, low + cells * self.random.uniform(0.8, 1.3)]
        return {"cells": cells, "extent": extent, "periodic": self.random.random() < 0.3}

    def location(self):
        return frozenset(name for name in self.names if self.random.random() < 0.5)

    def wall_value(self):
        along = self.random.choice(self.names)
        return self.random.choice([self.number(), f"k * sin({along} + t)", f"cos({along}) / 2"])

    def boundary(self, chance=1.0, dirichlet=None):
        def condition():
            robin = {"a": abs(self.number()), "b": 2, "value": self.wall_value()}
            given = self.wall_value() if dirichlet is None else dirichlet
            return self.random.choice(
                [{"dirichlet": given}, {"neumann": self.wall_value()}, {"robin": robin}]
            )

        sides = {
            name: {side: condition() for side in ("low", "high") if self.random.random() < chance}
            for name, axis in self.grid.items()
            if not axis["periodic"]
        }
        return {name: each for name, each in sides.items() if each}

    def points(self, count):
        def coordinate(low, high):
            near_a_wall = [low + 0.1, high - 0.1]
            return self.random.choice([*near_a_wall, *[self.random.uniform(low, high)] * 3])

        return {n: [coordinate(*a["extent"]) for _ in range(count)] for n, a in self.grid.items()}

    def leaf(self, at):
        """A field or definition, brought to `at`. Reads up to one point away."""
        name = self.random.choice(list(self.located))
        axes = [axis for axis in self.names if axis in at ^ self.located[name]]
        return f"avg({name}, {', '.join(axes)})" if axes else name

    def expression(self, at, depth, reach):
        """Reads fields up to `reach` points away, which is 1 at least."""
        if depth == 0:
            return self.leaf(at)
        choice, axis = self.random.choice, self.random.choice(self.names)
        width = self.random.randint(1, max(1, reach - 1))

        def here(spent=0):
            return self.expression(at, depth - 1, reach - spent)

        def across(spent):
            return self.expression(at ^ {axis}, depth - 1, reach - spent)

        def velocity():
            return choice([f"{self.leaf(at)} + 0.0137", "k", "-1"])

        pointwise = [
            lambda: f"({here()} {choice('+-*')} {here()})",
            lambda: f"({here()} / (2 + sin({here()})))",
            lambda: f"{choice(['sin', 'cos', 'tanh', 'erf', 'abs'])}({here()})",
            lambda: f"{choice(['min', 'max'])}({here()}, {here()})",
            lambda: f"{choice(['sqrt', 'log'])}(1 + {here()}**2)",
            lambda: f"where({here()} {choice(['<', '>='])} 0.0137, {here()}, {self.number()})",
            lambda: f"({here()} * exp(-k**2 * {axis} / 9) + t * d{axis})",
            lambda: f"({here()} + inject({choice(['few', 'many'])}, k + t))",
        ]
        stencils = [
            lambda: f"diff({across(width)}, {axis}, order={2 * width})",
            lambda: f"avg({across(width)}, {axis}, order={2 * width})",
            lambda: f"(laplacian({here(width)}, order={2 * width}) / 4)",
            lambda: f"shift({here(width)}, {axis}, {choice((-1, 1)) * width})",
            lambda: f"upwind({across(width)}, {velocity()}, {axis}, order={2 * width - 1})",
        ]
        if reach > 3:
            stencils.append(lambda: f"weno({across(3)}, {velocity()}, {axis})")
        return choice(pointwise + 2 * stencils * (reach > 1))()

    def model(self):
        fields = {
            name: {"at": sorted(at), "boundary": self.boundary()}
            for name, at in self.located.items()
        }
        # The oracle leaves out masks on walls that hold values.
        fields["b"]["boundary"] = self.boundary(dirichlet=0)
        fields["b"]["mask"] = f"sin(2 * {self.names[-1]}) > -0.7"
        at = self.location()
        define = {"f": {"expression": self.expression(at, 1, 1), "boundary": self.boundary(0.7)}}
        self.located["f"] = at
        self.has_reductions = self.random.random() < 0.4
        depth = 2 if len(self.names) == 3 else 3  # to keep compiling short
        new = {name: self.expression(self.located[name], depth, WIDEST) for name in "ab"}
        new["b"] += " + inject(few, sample(a, few))" * (self.random.random() < 0.3)
        series = {"s": f"sample({self.expression(self.location(), depth - 2, WIDEST - 1)}, few)"}
        if self.has_reductions:
            first, second = self.random.sample(["mean", "amin", "amax", "integral", "sum"], 2)
            inner = self.expression(self.location(), 1, WIDEST)
            new["a"] += f" + sin({first}({inner} * tanh({second}(c))) / 99)"
            series["r"] = f"{second}({self.leaf(self.location())})"
        equations = [{"tendencies": new}, {"updates": [new]}]
        equations.append({"updates": [{name: text} for name, text in new.items()]})
        return {
            "dtype": "float64",
            "grid": self.grid,
            "parameters": {"k": self.number()},
            "fields": fields,
            "points": {"few": self.points(2), "many": self.points(7)},
            "define": define,
            **self.random.choice(equations),
            "time": {"dt": 0.25, "steps": 3, "start": self.number(), "scheme": "euler"},
            "output": {"series": series},
        }
