"""The NumPy oracle for steps that follow the state, moving points and inputs with times.

Among the fields, a set of points has its positions, by point and then by axis. Within a step,
a point that crosses the fold goes on beyond it, and only the step's end brings it back.
"""

import itertools
import math
import re

import numpy as np

from .numpy_columns import NumpyColumns
from .numpy_grid import PAD
from .numpy_model import SIDES, NumpyModel
from .numpy_steps import constrained, disturbed, initial_fields, names_read, next_fields
from .numpy_values import Value


def statistic(kind, values, lengths):
    return np.average(values, 0, lengths) if kind == "mean" else getattr(np, kind)(values, 0)


class AtPoints:
    """Stands for a location, at which the coordinates are those of some points."""

    def __init__(self, positions):
        self.positions = positions


class Control:
    """An input that varies in time has its `times`, and perhaps a `cycle`."""

    sea = None
    """Where the field is wet that is being sampled or fed, if it has a coast."""

    def __init__(self, model):
        super().__init__(model)
        self.events = set()
        """What has happened in its runs that a drawn model only makes likely."""

    def note(self, event, has_happened):
        if np.any(has_happened):
            self.events.add(event)

    def run(self, steps, changes=None, until=math.inf):
        """Each field and series, and `f`, `t` and `dt`, at the start and after every step.

        `changes` has, by the number of a step, the `points` and `inputs` that are replaced then.
        """
        time, slopes, rows = self.model["time"], [], []
        texts = {name: name for name in (*self.model["fields"], "f", "t", "dt")}
        texts |= self.model["output"]["series"]
        self.lengths, t = [0.1], time["start"]  # the first step must not depend on this guess
        self.lengths = [self.next_length(initial_fields(self, {}), t)]
        self.wall_value.cache_clear()
        points = {name: self.scope({}, t)[name] for name in self.model["points"]}
        fields = initial_fields(self, {}) | points
        for self.step in range(steps + 1):
            self.wall_value.cache_clear()
            if self.step in (changes or {}):
                fields = self.replaced(fields, t, **changes[self.step])
            rows.append({name: self.evaluate(text, fields, t) for name, text in texts.items()})
            if self.step == steps or t > until - 1e-9:
                break
            self.lengths.append(self.next_length(fields, t))
            self.wall_value.cache_clear()
            fields = self.brought_back(next_fields(self, fields, t, slopes), slopes)
            t += self.lengths[-1]
        return {name: np.array([row[name] for row in rows]) for name in texts}

    def output(self):
        """What a whole run records of each field, and the statistics that the output lists."""
        time, output = self.model["time"], self.model["output"]
        rows = self.run(time.get("steps", 99), until=time.get("end", math.inf))
        steps = np.arange(len(rows["t"]))
        laps = (
            (rows["t"] - time["start"]) / output["interval"]
            if "interval" in output
            else steps / output["every"]
        )
        records = steps[(abs(laps - laps.round()) < 1e-9) | (steps == steps[-1])]
        found = {name: rows[name][records] for name in output["fields"]}
        periods = [slice(a + 1, b + 1) for a, b in itertools.pairwise(records)]
        for kind in ("mean", "min", "max"):
            for name in output[kind]:
                each = [statistic(kind, rows[name][at], rows["dt"][at]) for at in periods]
                found[f"{name}_{kind}"] = np.array([np.nan * each[0], *each])
        return (
            found | {name: rows[name] for name in output["series"]} | {"time": rows["t"][records]}
        )

    def replaced(self, fields, t, points, inputs):
        for name, array in inputs.items():
            self.model["inputs"] = self.model["inputs"] | {
                name: self.model["inputs"][name] | {"array": array}
            }
        self.wall_value.cache_clear()
        for name, coordinates in points.items():
            fields = fields | {name: np.transpose([coordinates[axis] for axis in self.names])}
        changed = {*points, *inputs}
        for name, field in self.model["fields"].items():
            if changed & names_read(self, field["boundary"]):
                changed.add(name)
        items = disturbed(self, self.model.get("constraints", []), changed)
        return constrained(self, fields, items, t)

    def next_length(self, fields, t):
        time = self.model["time"]
        if not isinstance(time["dt"], str):
            return time["dt"]
        asked, done = np.ravel(self.evaluate(time["dt"], fields, t))[0], t - time["start"]
        landmarks = [time["end"] - time["start"]] if "end" in time else []
        for section in ("output", "checkpoint"):
            if interval := self.model.get(section, {}).get("interval"):
                landmarks += [n * interval for n in range(1, int(done / interval) + 3)]
        left = min((each - done for each in landmarks if each > done + 1e-9), default=math.inf)
        self.note("a step lands", left < asked)
        self.note("two steps share the rest", asked < left < 1.01 * asked)
        if left <= asked:
            return left
        return left / 2 if left - asked < 0.01 * asked else asked

    def records_at(self, data, t):
        times, cycle = data["times"], data.get("cycle")
        weights = [np.interp(t, times, each, period=cycle) for each in np.eye(len(times))]
        return np.tensordot(weights, data["array"], 1)

    # Points.

    def boundary(self, field):
        """Beside a wall without a condition, the outermost centres stand in."""
        boundary = dict(super().boundary(field))
        for name, line in self.model["grid"].items():
            if not line.get("periodic"):
                sides = SIDES[:1] if line.get("fold") else SIDES
                level = {word: {"neumann": 0} for _, word in sides}
                boundary[name] = level | boundary.get(name, {})
        return boundary

    def coordinate(self, axis, faces):
        if isinstance(faces, AtPoints):
            return faces.positions[:, axis]
        return super().coordinate(axis, faces)

    def is_beyond_fold(self, positions):
        if not self.has_fold:
            return np.zeros(len(positions), bool)
        return positions[:, -2] > self.edges[-2][-1]

    def turned(self, vectors, chosen):
        vectors = vectors.copy()
        vectors[chosen, -2:] *= -1
        return vectors

    def on_grid(self, positions):
        positions, chosen = positions.copy(), self.is_beyond_fold(positions)
        if chosen.any():
            pivot = np.array([self.edges[-2][-1], self.edges[-1][0]])
            positions[chosen, -2:] = 2 * pivot - positions[chosen, -2:]
        for axis in np.flatnonzero(self.periodic):
            low, high = self.edges[axis][[0, -1]]
            positions[:, axis] = low + (positions[:, axis] - low) % (high - low)
        return positions

    def confined(self, estimates):
        ends = np.array([edges[[0, -1]] for edges in self.edges], float)
        ends[self.periodic] = -np.inf, np.inf
        if self.has_fold:
            ends[-2, 1] = np.inf
        moving = estimates.keys() & self.model["points"].keys()
        stopped = {name: estimates[name].clip(*ends.T) for name in moving}
        for name in moving:
            self.note("a point stops at a wall", stopped[name] != estimates[name])
        return estimates | stopped

    def brought_back(self, fields, slopes):
        for name in self.model["points"]:
            has_crossed = self.is_beyond_fold(fields[name])
            self.note("a point crosses the fold", has_crossed)
            self.note("a point wraps", abs(self.on_grid(fields[name]) - fields[name]) > 1e-9)
            for slope in (each for each in slopes if name in each):
                slope[name] = self.turned(slope[name], has_crossed)
            fields = fields | {name: self.on_grid(fields[name])}
        return fields

    def slopes(self, fields, t):
        slopes = super().slopes(fields, t)
        for name, points in self.model["points"].items():
            if "velocity" in points:
                texts = [str(points["velocity"].get(axis, 0)) for axis in self.names]
                velocity = np.transpose([self.velocity(text, name, fields, t) for text in texts])
                slopes[name] = self.turned(velocity, self.is_beyond_fold(fields[name]))
        return slopes

    def velocity(self, text, name, fields, t):
        value, words = eval(text, {}, self.scope(fields, t)), set(re.findall(r"\w+", text))
        on_grid = {*self.model["fields"], *self.model["define"], "wind"}
        if "sample" not in words and words & on_grid and isinstance(value, Value):
            return self.sample(value, fields[name])
        return self.at_points(value, fields[name])

    def at_points(self, value, positions):
        if isinstance(value, Value):
            value = value.at(AtPoints(self.on_grid(positions)))
        return np.broadcast_to(value, len(positions))

    def sample(self, a, points):
        if a.axis is not None:
            return self.at_points(a, points)
        outer, self.sea = self.sea, a.coast[0] if a.coast else None
        a = Value(a.at, tuple(map(bool, a.home or self.centres)))
        values, self.sea = super().sample(a, self.on_grid(points)), outer
        return values

    def inject(self, points, amplitude=1):
        return super().inject(self.on_grid(points), self.at_points(amplitude, points))

    def assigned(self, fields, texts, t, **context):
        new = {}
        for name, text in texts.items():
            self.sea = None
            if "coast" in self.model["fields"][name]:
                faces, mask = self.location(name), self.model["fields"][name]["mask"]
                wet = self.full(eval(mask, {}, self.scope(fields, t)), faces)
                self.sea = self.mirrored(wet, faces)
            new |= super().assigned(fields, {name: text}, t, **context)
        return new

    def corners(self, point, faces):
        """Among land, the wet points share the weight."""
        corners = [(index, weight) for index, weight in super().corners(point, faces) if weight]
        if self.sea is None:
            return corners
        wet = [(index, weight) for index, weight in corners if self.sea[tuple(index + PAD)]]
        self.note("a point is on land", not wet)
        return [(index, weight / sum(each for _, each in wet)) for index, weight in wet]


class NumpyControl(Control, NumpyModel):
    pass


class NumpyColumnControl(Control, NumpyColumns):
    def reduced(self, kind, a, *named):
        return super().reduced(kind, a, *named) if isinstance(a, Value) else getattr(np, kind)(a)
