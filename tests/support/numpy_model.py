"""The model language in NumPy, on whole arrays. It shares no code with halo.

Every array has PAD layers on each side, and index PAD + i is cell i or its low face.
Python itself evaluates the expressions.
"""

import functools
import itertools
import math
import operator

import numpy as np
import scipy.special

from .numpy_values import Value, flip, lift, moved, pointwise, tap

PAD = 8
DIFF = {
    2: [1],
    4: [9 / 8, -1 / 24],
    6: [75 / 64, -25 / 384, 3 / 640],
    8: [1225 / 1024, -245 / 3072, 49 / 5120, -5 / 7168],
}
AVG = {
    2: [1 / 2],
    4: [9 / 16, -1 / 16],
    6: [75 / 128, -25 / 256, 3 / 256],
    8: [1225 / 2048, -245 / 2048, 49 / 2048, -5 / 2048],
}
SECOND = {
    2: [-2, 1],
    4: [-5 / 2, 4 / 3, -1 / 12],
    6: [-49 / 18, 3 / 2, -3 / 20, 1 / 90],
    8: [-205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560],
}
UPWIND = {1: [1], 3: [-1 / 6, 5 / 6, 1 / 3], 5: [1 / 30, -13 / 60, 47 / 60, 9 / 20, -1 / 20]}


def jiang_shu(a, b, c, d, e):
    guesses = [(2 * a - 7 * b + 11 * c) / 6, (-b + 5 * c + 2 * d) / 6, (2 * c + 5 * d - e) / 6]
    betas = [
        13 / 12 * (a - 2 * b + c) ** 2 + (a - 4 * b + 3 * c) ** 2 / 4,
        13 / 12 * (b - 2 * c + d) ** 2 + (b - d) ** 2 / 4,
        13 / 12 * (c - 2 * d + e) ** 2 + (3 * c - 4 * d + e) ** 2 / 4,
    ]
    alphas = [w / (1e-6 + beta) ** 2 for w, beta in zip((0.1, 0.6, 0.3), betas, strict=True)]
    return sum(map(operator.mul, alphas, guesses)) / sum(alphas)


class NumpyModel:
    """Takes a model as plain data, with `at` as a list of axes and every condition by side."""

    def __init__(self, model):
        self.model, self.names = model, list(model["grid"])
        axes = list(model["grid"].values())
        self.cells = [axis["cells"] for axis in axes]
        self.periodic = [axis.get("periodic", False) for axis in axes]
        self.extents = [axis["extent"] for axis in axes]
        self.spacing = [(b - a) / n for (a, b), n in zip(self.extents, self.cells, strict=True)]
        self.shape = tuple(n + 1 + 2 * PAD for n in self.cells)
        self.centres = (False,) * len(axes)

    def location(self, field):
        return tuple(name in self.model["fields"][field]["at"] for name in self.names)

    def counts(self, faces):
        along = zip(self.cells, faces, self.periodic, strict=True)
        return tuple(n + (face and not periodic) for n, face, periodic in along)

    def inside(self, faces):
        return tuple(slice(PAD, PAD + n) for n in self.counts(faces))

    def full(self, a, faces):
        return np.broadcast_to(lift(a).at(faces), self.shape).astype(float)

    def run(self, given=None, first_parameters=None):
        """Each field, definition and series, at the start and after every step.

        `given` holds arrays that replace initial values. The others are computed with
        `first_parameters`, if the run is to start with different ones.
        """
        first = self.model | {"parameters": first_parameters or self.model["parameters"]}
        fields = NumpyModel(first).initial(given or {})
        time, slopes, rows = self.model["time"], [], []
        texts = {name: name for name in (*fields, *self.model["define"])}
        texts |= self.model["output"]["series"]
        for step in range(time["steps"] + 1):
            t = time["start"] + step * time["dt"]
            rows.append({name: self.evaluate(text, fields, t) for name, text in texts.items()})
            if step < time["steps"]:
                fields = self.step(fields, t, slopes)
        return {name: np.array([row[name] for row in rows]) for name in texts}

    def initial(self, given):
        """An initial value or a mask may read the fields that are declared before it."""
        fields, t = {}, self.model["time"]["start"]
        for name, field in self.model["fields"].items():
            if name in given:
                fields |= self.assigned(fields | {name: given[name]}, {name: name}, t)
            else:
                fields |= self.assigned(fields, {name: field["initial"]}, t)
        return fields

    def step(self, fields, t, slopes):
        """The fields one step later. It adds this step's first slope to `slopes`."""
        if "updates" in self.model:
            for item in self.model["updates"]:
                fields = fields | self.assigned(fields, item, t)
            return fields

        time, tendencies = self.model["time"], self.model["tendencies"]
        dt, scheme, epsilon = time["dt"], time["scheme"], time.get("epsilon", 0)

        def moved_by(*terms):
            return fields | {
                name: fields[name] + dt * sum(weight * slope[name] for weight, slope in terms)
                for name in tendencies
            }

        def slope_at(fraction, *terms):
            return self.assigned(moved_by(*terms), tendencies, t + fraction * dt)

        k1 = slope_at(0)
        slopes.append(k1)
        if scheme == "rk3":  # Shu and Osher's, by its Butcher tableau
            k2 = slope_at(1, (1, k1))
            k3 = slope_at(1 / 2, (1 / 4, k1), (1 / 4, k2))
            return moved_by((1 / 6, k1), (1 / 6, k2), (2 / 3, k3))
        if scheme == "rk4":
            k2 = slope_at(1 / 2, (1 / 2, k1))
            k3 = slope_at(1 / 2, (1 / 2, k2))
            k4 = slope_at(1, (1, k3))
            return moved_by((1 / 6, k1), (1 / 3, k2), (1 / 3, k3), (1 / 6, k4))
        if scheme == "euler" or len(slopes) == 1:
            return moved_by((1, k1))
        if scheme == "ab2" or len(slopes) == 2:
            return moved_by((1.5 + epsilon, k1), (-0.5 - epsilon, slopes[-2]))
        return moved_by((23 / 12, k1), (-16 / 12, slopes[-2]), (5 / 12, slopes[-3]))

    def assigned(self, fields, texts, t):
        """An expression's values for each of some fields, at its location and under its mask."""
        new = {}
        for name, text in texts.items():
            faces, value = self.location(name), lift(eval(str(text), {}, Names(self, fields, t)))
            array = value.in_equation(faces, self.fold(name, t))
            mask = self.evaluate(str(self.model["fields"][name].get("mask", 1)), fields, t, faces)
            new[name] = np.where(mask, np.broadcast_to(array, self.shape)[self.inside(faces)], 0.0)
        return new

    def has_values_on_wall_faces(self, field):
        boundary, faces = self.model["fields"][field]["boundary"], self.location(field)
        return any(
            rule.get("dirichlet", 0) != 0
            for axis in itertools.compress(self.names, faces)
            for rule in boundary.get(axis, {}).values()
        )

    def input(self, name, t):
        """An input at time t. It has a record for each step, and sits on the centres."""
        time, data = self.model["time"], self.model["inputs"][name]
        array, dims = data["array"], list(data["dims"])
        if dims[0] == "time":
            position = (t - time["start"]) / time["dt"]
            earlier = min(math.floor(position + 1e-9), len(array) - 2)
            array = array[earlier] + (position - earlier) * (array[earlier + 1] - array[earlier])
            dims = dims[1:]
        if not set(dims) & set(self.names):
            return array
        array = np.expand_dims(array, [n for n, axis in enumerate(self.names) if axis not in dims])
        for axis, periodic in enumerate(self.periodic):
            index = np.arange(self.shape[axis]) - PAD
            array = array.take(index, axis, mode="wrap" if periodic else "clip")
        return Value(lambda _: array)

    def evaluate(self, text, fields, t, faces=None):
        value = eval(text, {}, Names(self, fields, t))
        if not isinstance(value, Value) and faces is None:
            return value
        faces = faces or value.home or self.centres
        return self.full(value, faces)[self.inside(faces)]

    def coordinate(self, axis, faces):
        index = np.arange(self.shape[axis]) - PAD
        index = index % self.cells[axis] if self.periodic[axis] else index
        values = self.extents[axis][0] + (index + 0.5 * (not faces[axis])) * self.spacing[axis]
        return values.reshape([-1 if n == axis else 1 for n in range(len(faces))])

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
        names = Names(self, {}, t)
        names[self.names[axis]] = self.extents[axis][side]

        def on_wall(text):
            return np.moveaxis(self.full(eval(str(text), {}, names), faces), axis, 0)[0]

        edge, out = PAD + side * (self.counts(faces)[axis] - 1), 2 * side - 1
        for k in layers:
            gap = 2 * k - (not faces[axis])
            m, d = rows[edge + out * (k - gap)], gap * self.spacing[axis]
            if k == 0:
                if kind == "dirichlet" and faces[axis]:
                    rows[edge] = on_wall(given)
            elif kind == "dirichlet":
                rows[edge + out * k] = 2 * on_wall(given) - m
            elif kind == "neumann":
                rows[edge + out * k] = m + d * on_wall(given)
            else:
                a, b, value = (on_wall(given[role]) for role in ("a", "b", "value"))
                on_centres = (value - (a / 2 - b / d) * m) / (a / 2 + b / d)
                on_faces = m + d * (value - a * rows[edge]) / b
                rows[edge + out * k] = on_faces if faces[axis] else on_centres

    def tap(self, a, axis, steps, across=False):
        """`a` so many indices away. If `across`, the steps count from the point just below."""

        def take(array_at, faces):
            array = array_at(flip(faces, axis) if across else faces)
            return moved(np.broadcast_to(array, self.shape), axis, steps - across * faces[axis])

        return tap(lift(a), take, flip(lift(a).home, axis) if across else lift(a).home)

    def staggered(self, a, x, weights, sign):
        return sum(
            w * (self.tap(a, x.axis, k + 1, True) + sign * self.tap(a, x.axis, -k, True))
            for k, w in enumerate(weights)
        )

    def diff(self, a, x, order=2):
        return self.staggered(a, x, DIFF[order], -1) / self.spacing[x.axis]

    def avg(self, a, *axes, order=2):
        return functools.reduce(lambda a, x: self.staggered(a, x, AVG[order], 1), axes, a)

    def shift(self, a, x, n):
        return self.tap(a, x.axis, n)

    def laplacian(self, a, order=2):
        return sum(
            SECOND[order][abs(k)] * self.tap(a, axis, k) / spacing**2
            for axis, spacing in enumerate(self.spacing)
            for k in range(-order // 2, order // 2 + 1)
        )

    def biased(self, a, velocity, x, count, reconstruct):
        span = range(-(count // 2), count // 2 + 1)
        rising = reconstruct(*(self.tap(a, x.axis, k, True) for k in span))
        falling = reconstruct(*(self.tap(a, x.axis, 1 - k, True) for k in span))
        return pointwise(np.where)(velocity >= 0, rising, falling)

    def upwind(self, a, velocity, x, order=1):
        return self.biased(
            a, velocity, x, order, lambda *values: sum(map(operator.mul, UPWIND[order], values))
        )

    def weno(self, a, velocity, x):
        return self.biased(a, velocity, x, 5, jiang_shu)

    def own_values(self, a):
        if not isinstance(a, Value):
            return a
        return self.full(a, a.home or self.centres)[self.inside(a.home or self.centres)]

    def volumes(self, faces):
        lengths = [np.full(n, d) for n, d in zip(self.counts(faces), self.spacing, strict=True)]
        for axis, along in enumerate(lengths):
            if faces[axis] and not self.periodic[axis]:
                along[[0, -1]] /= 2
        return functools.reduce(np.multiply.outer, lengths)

    def integral(self, a):
        return (self.own_values(a) * self.volumes(a.home or self.centres)).sum()

    def corners(self, point, faces):
        """The index and weight of each grid point around a point."""
        along = []
        for axis, at in enumerate(point):
            position = (at - self.extents[axis][0]) / self.spacing[axis] - 0.5 * (not faces[axis])
            low = math.floor(position)
            along.append([(low, low + 1 - position), (low + 1, position - low)])
        for corner in itertools.product(*along):
            yield np.array([i for i, _ in corner]), math.prod(w for _, w in corner)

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
            volumes = self.volumes(faces)
            for point, size in zip(points, np.broadcast_to(amplitude, len(points)), strict=True):
                for i, weight in self.corners(point, faces):
                    inside = i if spill else np.clip(i, 0, counts - 1)
                    i = np.where(self.periodic, i % counts, inside)
                    volume = math.prod(self.spacing) if spill else volumes[tuple(i)]
                    array[tuple(i + PAD)] += size * weight / volume
            return self.with_ghosts(array, faces, {}, 0)

        return tap(Value(deltas, sources=deltas), lambda array_at, faces: array_at(faces), None)

    def fold(self, field, t):
        """The transpose of filling the field's ghosts. It needs a condition on every wall."""
        faces, boundary = self.location(field), self.model["fields"][field]["boundary"]

        @functools.cache
        def ghosts_from(axis):
            """Row j is what filling makes of a 1 at index j, less what it makes of zeros."""
            probes = np.zeros((self.shape[axis] + 1, *self.shape))
            for j, probe in enumerate(probes):
                rows = np.moveaxis(probe, axis, 0)
                rows[j : j + 1] = 1
                for side, word in SIDES:
                    rule = boundary[self.names[axis]][word]
                    self.fill(rows, axis, faces, side, rule, range(1, PAD + 1), t)
            return probes[:-1] - probes[-1]

        def folded(array):
            array = np.nan_to_num(np.broadcast_to(array, self.shape))
            for axis in reversed(np.flatnonzero(np.logical_not(self.periodic))):
                array = np.moveaxis((ghosts_from(axis) * array).sum(axis + 1), 0, axis)
            array[self.inside(faces)] *= math.prod(self.spacing) / self.volumes(faces)
            return array

        return folded


SIDES = ((0, "low"), (1, "high"))
FUNCTIONS = {
    **{n: pointwise(getattr(np, n)) for n in "abs sign sqrt exp log sin cos tan tanh".split()},  # noqa: SIM905
    "erf": pointwise(scipy.special.erf),
    "min": pointwise(np.minimum),
    "max": pointwise(np.maximum),
    "where": pointwise(np.where),
}


class Names(dict):
    """What the names in an expression mean, for these fields at time t."""

    def __init__(self, oracle, fields, t):
        super().__init__(FUNCTIONS, t=t, dt=oracle.model["time"]["dt"], pi=np.pi)
        self.update(oracle.model.get("parameters", {}))
        self.oracle, self.fields = oracle, fields
        for axis, name in enumerate(oracle.names):
            self[name] = Value(functools.partial(oracle.coordinate, axis), axis=axis)
            self[f"d{name}"] = oracle.spacing[axis]
        for name, points in oracle.model.get("points", {}).items():
            self[name] = list(zip(*(points[axis] for axis in oracle.names), strict=True))
        for name, f in {"sum": np.sum, "mean": np.mean, "amin": np.min, "amax": np.max}.items():
            self[name] = lambda a, f=f: f(oracle.own_values(a))

    def __missing__(self, name):
        oracle, t = self.oracle, self["t"]
        if name in self.fields:
            field, faces = oracle.model["fields"][name], oracle.location(name)
            array = np.full(oracle.shape, np.nan)
            array[oracle.inside(faces)] = self.fields[name]
            array = oracle.with_ghosts(array, faces, field["boundary"], t)
            if "mask" in field and oracle.has_values_on_wall_faces(name):
                # The mask then overrides the conditions, on the walls and beyond them.
                array = np.where(oracle.full(eval(field["mask"], {}, self), faces), array, 0)
            self[name] = Value(lambda _: array, faces)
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
