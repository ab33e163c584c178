"""The NumPy oracle for fields with fewer axes, functions along axes and walls that read fields.

A field that lacks an axis is kept as a whole array, which is the same all along that axis.
"""

import ast
import functools
import math

import numpy as np

from .numpy_grid import PAD
from .numpy_model import SIDES, Names, NumpyModel
from .numpy_values import Value, lift

ALONG_AXES = ("sum", "mean", "integral", "amin", "amax", "cumint", "edge")
EXTREMES = {"amin": np.min, "amax": np.max}
UNKNOWN = lift(np.nan)


def with_entries(home, axes, entry):
    return tuple(entry if axis in axes else own for axis, own in enumerate(home))


class NumpyColumns(NumpyModel):
    """A wall that reads fields sees such walls only on the fields declared before its own.

    On the others they are NaN, so a model that needs those cannot pass for right.
    """

    def scope(self, fields, t, **context):
        return ColumnNames(self, fields, t, **context)

    def absent(self, field):
        own = self.model["fields"][field].get("axes", self.names)
        return tuple(axis for axis, name in enumerate(self.names) if name not in own)

    def stored(self, field, array):
        """The field's own axes, of a whole array."""
        index = [0 if axis in self.absent(field) else slice(None) for axis in self.axes]
        return array[(..., *index)]

    def boundary(self, field):
        mirror = {word: {"neumann": 0} for _, word in SIDES}
        lacking = [self.names[axis] for axis in self.absent(field) if not self.periodic[axis]]
        return super().boundary(field) | dict.fromkeys(lacking, mirror)

    def home(self, a):
        return lift(a).home or (None,) * len(self.axes)

    def lines(self, a, faces, axes):
        """The points of `a` within the walls of these axes, with the ghosts of the others."""
        inside = self.inside(faces)
        return self.full(a, faces)[
            tuple(inside[n] if n in axes else slice(None) for n in self.axes)
        ]

    def reduced(self, kind, a, *named):
        axes, home = tuple(sorted(x.axis for x in named)), self.home(a)

        def at(faces):
            faces = tuple(bool(home[n]) if n in axes else faces[n] for n in self.axes)
            values = self.lines(a, faces, axes)
            if kind in EXTREMES:
                return EXTREMES[kind](values, axes, keepdims=True)
            weights = 1.0
            if kind == "integral" or (kind == "mean" and not self.is_uniform_box):
                sizes = self.volume(faces) if axes == self.axes else self.size(axes, faces)
                weights = sizes * math.prod(self.shares(axis, faces) for axis in axes)
            weights = self.lines(weights, faces, axes)
            total = (values * weights).sum(axes, keepdims=True)
            return total / weights.sum(axes, keepdims=True) if kind == "mean" else total

        return Value(at, with_entries(home, axes, None))

    def cumint(self, a, x, side):
        axis = x.axis

        def at(faces):
            cells = with_entries(faces, [axis], False)
            parts = self.full(a, cells) * self.size((axis,), cells)
            parts = np.moveaxis(self.lines(parts, cells, [axis]), axis, 0)
            result = np.full(self.shape, np.nan)
            for face in range(len(parts) + 1):
                between = parts[:face] if side == "low" else parts[face:]
                np.moveaxis(result, axis, 0)[PAD + face] = between.sum(0)
            return result

        return Value(at, with_entries(self.home(a), [axis], True))

    def edge(self, a, x, side):
        axis, home = x.axis, self.home(a)

        def at(faces):
            faces = with_entries(faces, [axis], home[axis] is not False)
            return self.lines(a, faces, [axis]).take([0 if side == "low" else -1], axis)

        return Value(at, with_entries(home, [axis], None))

    def is_coupled(self, rule):
        return any(self.reads_fields(text) for text in texts_of(rule))

    def reads_fields(self, text):
        words = {node.id for node in ast.walk(ast.parse(str(text))) if isinstance(node, ast.Name)}
        return not words.isdisjoint([*self.model["fields"], *self.model["define"]])

    def walls(self, boundary, replace):
        """The conditions, each as `replace(axis, side, rule)` has it."""
        return {
            axis: {side: replace(axis, side, rule) for side, rule in sides.items()}
            for axis, sides in boundary.items()
        }

    def wall_value(self, text, axis, side, faces, t):
        if not isinstance(text, Value):
            return super().wall_value(text, axis, side, faces, t)
        on_wall = self.full(text, with_entries(faces, [axis], True))
        return on_wall.take(PAD + side * self.cells[axis], axis)


def texts_of(rule):
    (given,) = rule.values()
    return given.values() if isinstance(given, dict) else [given]


def mapped(rule, change):
    ((kind, given),) = rule.items()
    if isinstance(given, dict):
        return {kind: {role: change(text) for role, text in given.items()}}
    return {kind: change(given)}


class AtEdges(ast.NodeTransformer):
    """Writes `edge` around each field, definition and function along axes in a boundary value."""

    def __init__(self, layered, axis, side):
        self.layered, self.axis, self.side = layered, axis, side

    def edge(self, text):
        return ast.parse(f"edge({text}, {self.axis}, {self.side})", mode="eval").body

    def visit_Name(self, node):
        return self.edge(node.id) if node.id in self.layered else node

    def visit_Call(self, node):
        if node.func.id == "old":
            return self.edge(f"old({ast.unparse(node.args[0])!r})")
        if node.func.id in ALONG_AXES:
            if self.axis not in map(ast.unparse, node.args[1:]):  # so it has the wall's lengths
                node = self.generic_visit(node)
            return self.edge(ast.unparse(node))
        return self.generic_visit(node)


@functools.cache
def at_edges(text, layered, axis, side):
    return ast.unparse(AtEdges(layered, axis, side).visit(ast.parse(str(text), mode="eval")))


class ColumnNames(Names):
    """With `read`, these are the names on a field's wall, and that function gives the fields."""

    def __init__(self, oracle, fields, t, stage_dt=None, advanced=(), before=None, read=None):
        super().__init__(oracle, fields, t, stage_dt, advanced)
        self.update(low="low", high="high")
        self.update({kind: functools.partial(oracle.reduced, kind) for kind in ALONG_AXES[:5]})
        self.read, self.with_local_walls = read, functools.cache(self.with_local_walls)
        earlier = ColumnNames(oracle, before[0], t, stage_dt, before[1]) if before else self
        self["old"] = lambda text: eval(text, {}, earlier)
        self.earlier = earlier

    def __missing__(self, name):
        oracle = self.oracle
        if name in self.fields:
            self[name] = self.read(name) if self.read else self.field(name)
        elif (spec := oracle.model["define"].get(name)) and spec["boundary"]:
            inner = lift(eval(spec["expression"], {}, self))
            walls = oracle.walls(spec["boundary"], self.evaluated)
            self[name] = Value(
                lambda faces: oracle.with_ghosts(
                    oracle.full(inner, faces), faces, walls, self["t"]
                ),
                inner.home,
            )
        else:
            super().__missing__(name)
        return self[name]

    def evaluated(self, axis, side, rule):
        if not self.oracle.is_coupled(rule):
            return rule
        layered = (*self.oracle.model["fields"], *self.oracle.model["define"])
        return mapped(rule, lambda text: lift(eval(at_edges(text, layered, axis, side), {}, self)))

    def wall_time(self, name):
        return self["t"] + self["dt"] if name in self.advanced else self["t"]

    def with_local_walls(self, name):
        """Where a wall reads fields, this is NaN."""
        oracle, faces = self.oracle, self.oracle.location(name)

        def local(axis, side, rule):
            return mapped(rule, lambda _: UNKNOWN) if oracle.is_coupled(rule) else rule

        array = np.full(oracle.shape, np.nan)
        array[oracle.inside(faces)] = self.fields[name]
        walls = oracle.walls(oracle.boundary(name), local)
        array = oracle.with_ghosts(array, faces, walls, self.wall_time(name))
        return oracle.across_fold(
            array, faces, oracle.fold_sign(faces, oracle.model["fields"][name])
        )

    def field(self, name):
        oracle, order = self.oracle, list(self.oracle.model["fields"])

        def read(other):
            if order.index(other) < order.index(name):
                return self[other]
            return self.as_field(other, self.with_local_walls(other))

        def coupled(axis, side, rule):
            return on_wall.evaluated(axis, side, rule) if oracle.is_coupled(rule) else None

        on_wall = ColumnNames(oracle, self.fields, self.wall_time(name), read=read)
        if self.earlier is not self:
            on_wall["old"] = self["old"]
        walls = oracle.walls(oracle.boundary(name), coupled)
        array = self.with_local_walls(name)
        return self.as_field(name, oracle.with_ghosts(array, oracle.location(name), walls, 0))

    def as_field(self, name, array):
        oracle, faces = self.oracle, self.oracle.location(name)
        mask = oracle.model["fields"][name].get("mask")
        if mask and oracle.has_values_on_wall_faces(name):
            wet = oracle.full(eval(mask, {}, self), faces)
            array = np.where(oracle.mirrored(wet, faces) if oracle.has_fold else wet, array, 0)
        return Value(lambda _: array, with_entries(faces, oracle.absent(name), None))
