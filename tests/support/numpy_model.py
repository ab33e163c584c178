"""The model language in NumPy, on whole arrays. It shares no code with halo.

Python itself evaluates the expressions.
"""

import functools
import itertools
import math
import re
from collections import ChainMap

import numpy as np
import scipy.special

from .numpy_grid import PAD
from .numpy_stencils import NumpyStencils
from .numpy_steps import initial_fields, next_fields
from .numpy_values import Value, lift, pointwise, tap

STEADY = {"start": 0, "dt": 1, "steps": 0}


class NumpyModel(NumpyStencils):
    """Takes a model as plain data, with `at` as a list of axes and every condition by side."""

    def __init__(self, model):
        super().__init__({"time": STEADY} | model)
        self.step, self.lengths = 0, [self.model["time"]["dt"]]  # the latest length is the last
        for name in ("fold_back", "wall_value", "mirror_distance"):
            setattr(self, name, functools.cache(getattr(self, name)))

    def scope(self, fields, t, **context):
        return Names(self, fields, t, **context)

    def location(self, field):
        return tuple(name in self.model["fields"][field]["at"] for name in self.names)

    def boundary(self, field):
        """The field's conditions. A bare wall takes those of the coast, or those of a pole."""
        declared = self.model["fields"][field]
        boundary = declared["boundary"]
        if "coast" in declared:
            return {
                name: self.coast_walls(declared, name) | boundary.get(name, {})
                for name, periodic in zip(self.names, self.periodic, strict=True)
                if not periodic
            }
        if "sphere" not in self.geometry:
            return boundary
        is_v = list(declared["at"]) == ["y"] and not declared.get("scalar")
        implied = {"dirichlet" if is_v else "neumann": 0}
        poles = {word: implied for side, word in SIDES if abs(self.edges[-2][-side]) == 90}
        return boundary | {"y": poles | boundary.get("y", {})}

    def coast_walls(self, declared, axis):
        slips = declared["coast"] == "free_slip" and axis not in declared["at"]
        sides = ["low"] if self.model["grid"][axis].get("fold") else ["low", "high"]
        return {side: {"neumann" if slips else "dirichlet": 0} for side in sides}

    def wet(self, field, fields, t):
        mask = str(self.model["fields"][field].get("mask", 1))
        return self.evaluate(mask, fields, t, self.location(field)) != 0

    def full(self, a, faces):
        return np.broadcast_to(lift(a).at(faces), self.shape).astype(float)

    def run(self, given=None, first_parameters=None):
        """Each field, definition and series, at the start and after every step.

        `given` holds arrays that replace initial values. The others are computed with
        `first_parameters`, if the run is to start with different ones.
        """
        first = self.model | {"parameters": first_parameters or self.model["parameters"]}
        fields = initial_fields(type(self)(first), given or {})
        time, slopes, rows = self.model["time"], [], []
        texts = {name: name for name in (*fields, *self.model["define"]) if "(" not in name}
        texts |= self.model["output"]["series"]
        for step in range(time["steps"] + 1):
            t = time["start"] + step * time["dt"]
            rows.append({name: self.evaluate(text, fields, t) for name, text in texts.items()})
            if step < time["steps"]:
                fields = next_fields(self, fields, t, slopes)
        return {name: np.array([row[name] for row in rows]) for name in texts}

    def slopes(self, fields, t):
        return self.assigned(fields, self.model.get("tendencies", {}), t)

    def confined(self, estimates):
        """What a stage makes of its estimates."""
        return estimates

    def assigned(self, fields, texts, t, **context):
        """An expression's values for each of some fields, at its location and under its mask."""
        new, names = {}, self.scope(fields, t, **context)
        for name, text in texts.items():
            faces, value = self.location(name), lift(eval(str(text), {}, names))
            array = np.broadcast_to(value.in_equation(faces, self.fold_back(name)), self.shape)
            new[name] = np.where(self.wet(name, fields, t), array[self.inside(faces)], 0.0)
        return new

    def has_values_on_wall_faces(self, field):
        boundary, faces = self.model["fields"][field]["boundary"], self.location(field)
        return any(
            rule.get("dirichlet", 0) != 0
            for axis in itertools.compress(self.names, faces)
            for rule in boundary.get(axis, {}).values()
        )

    def records_at(self, data, t):
        """There is a record for each step."""
        time, array = self.model["time"], data["array"]
        position = (t - time["start"]) / time["dt"]
        earlier = min(math.floor(position + 1e-9), len(array) - 2)
        return array[earlier] + (position - earlier) * (array[earlier + 1] - array[earlier])

    def input(self, name, t):
        data = self.model["inputs"][name]
        array, dims = data["array"], list(data["dims"])
        if dims[0] == "time":
            array, dims = self.records_at(data, t), dims[1:]
        faces = tuple(f"{axis}_f" in dims for axis in self.names)
        dims = [name.removesuffix("_f") for name in dims]
        if not set(dims) & set(self.names):
            return array
        array = self.across_fold(self.spread(array, dims), faces, self.fold_sign(faces, data))
        return Value(lambda _: array)

    def evaluate(self, text, fields, t, faces=None):
        value = eval(text, {}, self.scope(fields, t))
        if not isinstance(value, Value) and faces is None:
            return value
        faces = tuple(map(bool, faces or value.home or self.centres))
        return self.full(value, faces)[self.inside(faces)]

    def with_ghosts(self, array, faces, boundary, t):
        array = array.copy()
        for axis, name in enumerate(self.names):
            rows, count = np.moveaxis(array, axis, 0), self.counts(faces)[axis]
            if self.periodic[axis]:
                rows[:] = rows[PAD + (np.arange(len(rows)) - PAD) % count]
            walls = [(side, boundary.get(name, {}).get(word)) for side, word in SIDES]
            for layers, (side, rule) in itertools.product(([0], range(1, PAD + 1)), walls):
                if rule:
                    self.fill(rows, axis, faces, side, rule, layers, t)
        return array

    def fill(self, rows, axis, faces, side, rule, layers, t):
        ((kind, given),) = rule.items()

        def on_wall(text):
            return self.wall_value(text, axis, side, faces, t)

        edge, out = PAD + side * (self.counts(faces)[axis] - 1), 2 * side - 1
        for k in layers:
            gap = 2 * k - (not faces[axis])
            m, d = rows[edge + out * (k - gap)], self.mirror_distance(axis, side, faces, gap)
            if k == 0:
                if kind == "dirichlet" and faces[axis]:
                    rows[edge] = on_wall(given)
            elif kind == "dirichlet":
                rows[edge + out * k] = 2 * on_wall(given) - m
            elif kind == "neumann":
                rows[edge + out * k] = m + d * on_wall(given)
            else:
                a, b, value = (on_wall(given[role]) for role in ("a", "b", "value"))
                on_centres = (d * value - (d * a / 2 - b) * m) / (d * a / 2 + b)
                on_faces = m + d * (value - a * rows[edge]) / b
                rows[edge + out * k] = on_faces if faces[axis] else on_centres

    def wall_value(self, text, axis, side, faces, t):
        names = Names(self, {}, t)
        names[self.names[axis]] = self.edges[axis][-side]
        return np.moveaxis(self.full(eval(str(text), {}, names), faces), axis, 0)[0]

    def mirror_distance(self, axis, side, faces, gap):
        """The length between a ghost and its mirror image, which is `gap` indices away."""
        wall, out = side * self.cells[axis], 2 * side - 1
        wall_faces = tuple(face or n == axis for n, face in enumerate(faces))
        scale = self.factor_within(axis, self.axes, wall_faces).take(PAD + wall, axis)
        return 2 * scale * abs(self.position(axis, wall - out * gap / 2) - self.edges[axis][-side])

    def own_values(self, a):
        if not isinstance(a, Value):
            return a
        return self.full(a, a.home or self.centres)[self.inside(a.home or self.centres)]

    def integral(self, a):
        faces = a.home or self.centres
        return (self.own_values(a) * self.weights(faces)[self.inside(faces)]).sum()

    def mean(self, a):
        if self.is_uniform_box or not isinstance(a, Value):
            return np.mean(self.own_values(a))
        return self.integral(a) / self.integral(Value(lambda _: 1.0, a.home))

    def sample(self, a, points):
        faces = a.home or self.centres
        array = self.full(a, faces)
        return np.array(
            [sum(w * array[tuple(i + PAD)] for i, w in self.corners(p, faces)) for p in points]
        )

    def inject(self, points, amplitude=1):
        def deltas(faces, spill=False):
            """Unless it may `spill`, weight beyond a wall goes to the nearest point inside."""
            counts, array = np.array(self.counts(faces)), np.zeros(self.shape)
            last = counts - 1
            last[-2:] += self.has_fold
            for point, size in zip(points, np.broadcast_to(amplitude, len(points)), strict=True):
                for i, weight in self.corners(point, faces):
                    i = np.where(self.periodic, i % counts, i if spill else np.clip(i, 0, last))
                    array[tuple(i + PAD)] += size * weight
            if spill:
                return self.with_ghosts(array / self.volume(faces), faces, {}, 0)
            sign = self.fold_sign(faces, {})
            array = self.with_ghosts(self.per_volume(array, faces, sign), faces, {}, 0)
            return self.across_fold(array, faces, sign)

        return tap(Value(deltas, sources=deltas), lambda array_at, faces: array_at(faces), None)

    def per_volume(self, amounts, faces, sign):
        """Each point's amount over its volume, with those of its copy across the fold."""
        inside, weights = self.inside(faces), np.zeros(self.shape)
        weights[inside] = self.weights(faces)[inside]
        weights = self.back_across_fold(weights, faces)
        return self.back_across_fold(amounts, faces, sign) / np.where(weights, weights, np.inf)

    def fold_back(self, field):
        """The transpose of filling the field's ghosts.

        It needs a condition on every wall, and Robin coefficients that do not change with time.
        """
        faces, boundary = self.location(field), self.boundary(field)
        sign, t = self.fold_sign(faces, self.model["fields"][field]), self.model["time"]["start"]

        @functools.cache
        def ghosts_from(axis):
            """Row j is what filling makes of a 1 at index j, less what it makes of zeros."""
            probes = np.zeros((self.shape[axis] + 1, *self.shape))
            for j, probe in enumerate(probes):
                rows = np.moveaxis(probe, axis, 0)
                rows[j : j + 1] = 1
                for side, word in SIDES:
                    if rule := boundary[self.names[axis]].get(word):
                        self.fill(rows, axis, faces, side, rule, range(1, PAD + 1), t)
            return probes[:-1] - probes[-1]

        def folded(array):
            array = np.nan_to_num(array * self.volume(faces))
            for axis in reversed(np.flatnonzero(np.logical_not(self.periodic))):
                array = np.moveaxis((ghosts_from(axis) * array).sum(axis + 1), 0, axis)
            return self.per_volume(array, faces, sign)

        return folded


SIDES = ((0, "low"), (1, "high"))
FUNCTIONS = {
    **{n: pointwise(getattr(np, n)) for n in "abs sign sqrt exp log sin cos tan tanh".split()},  # noqa: SIM905
    **{n: pointwise(getattr(np, n)) for n in ("floor", "clip", "sinh", "cosh")},
    **{f"a{n}": pointwise(getattr(np, f"arc{n}")) for n in ("sin", "cos", "tan", "tan2")},
    "erf": pointwise(scipy.special.erf),
    "min": pointwise(np.minimum),
    "max": pointwise(np.maximum),
    "where": pointwise(np.where),
}


class Names(dict):
    """What the names in an expression mean, for these fields at time t.

    The walls of the fields in `advanced` are those of a step later. In a solve, `before` holds the
    fields and the `advanced` that `old` sees, and the argument of `old` is text.
    """

    def __init__(self, oracle, fields, t, stage_dt=None, advanced=(), before=None):
        dt = oracle.lengths[-1]
        super().__init__(FUNCTIONS, t=t, dt=dt, stage_dt=stage_dt or dt, step=oracle.step, pi=np.pi)
        self.update(oracle.model.get("parameters", {}))
        self.oracle, self.fields, self.advanced = oracle, fields, advanced
        if before:
            earlier = Names(oracle, before[0], t, stage_dt, before[1])
            self["old"] = lambda text: eval(text, {}, earlier)
        for axis, name in enumerate(oracle.names):
            self[name] = Value(functools.partial(oracle.coordinate, axis), axis=axis)
            self[f"d{name}"] = Value(functools.partial(oracle.length, axis))
        for name, points in oracle.model.get("points", {}).items():
            self[name] = fields.get(name, np.transpose([points[axis] for axis in oracle.names]))
        for name, f in {"sum": np.sum, "amin": np.min, "amax": np.max}.items():
            self[name] = lambda a, f=f: f(oracle.own_values(a))
        for key, text in oracle.model.get("define", {}).items():
            if "(" in key:
                name, *arguments = re.findall(r"\w+", key)
                self[name] = functools.partial(self.call, text, arguments)

    def call(self, text, arguments, *values):
        """One of the model's functions. An argument that is an axis brings its spacing."""
        own = dict(zip(arguments, values, strict=True))
        axes = {n: v.axis for n, v in own.items() if getattr(v, "axis", None) is not None}
        own |= {f"d{name}": self[f"d{self.oracle.names[axis]}"] for name, axis in axes.items()}
        return eval(text, {}, ChainMap(own, self))

    def __missing__(self, name):
        oracle, t = self.oracle, self["t"]
        if name in self.fields:
            field, faces = oracle.model["fields"][name], oracle.location(name)
            array = np.full(oracle.shape, np.nan)
            array[oracle.inside(faces)] = self.fields[name]
            wall_time = t + self["dt"] if name in self.advanced else t
            array = oracle.with_ghosts(array, faces, oracle.boundary(name), wall_time)
            if "mask" in field and oracle.has_values_on_wall_faces(name):
                # The mask then overrides the conditions, on the walls and beyond them.
                mask = oracle.full(eval(field["mask"], {}, self), faces)
                array = np.where(
                    oracle.mirrored(mask, faces) if oracle.has_fold else mask, array, 0
                )
            array = oracle.across_fold(array, faces, oracle.fold_sign(faces, field))
            self[name] = Value(lambda _: array, faces)
            if "coast" in field:
                wet = oracle.mirrored(oracle.full(eval(field["mask"], {}, self), faces), faces)
                self[name].coast = wet, 1 if field["coast"] == "free_slip" else -1
        elif name in oracle.model.get("inputs", {}):
            self[name] = oracle.input(name, t)
        elif spec := oracle.model.get("define", {}).get(name):
            inner, boundary = lift(eval(spec["expression"], {}, self)), spec["boundary"]

            def walled(array, faces):
                return oracle.with_ghosts(oracle.full(array, faces), faces, boundary, t)

            self[name] = Value(
                lambda faces: walled(inner, faces),
                inner.home,
                in_equation=lambda faces, fold: walled(inner.in_equation(faces, fold), faces),
            )
            if not boundary:
                self[name] = inner
        else:
            self[name] = getattr(oracle, name)
        return self[name]
