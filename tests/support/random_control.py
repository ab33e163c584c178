"""Adds adaptive steps, moving points, cycles and external functions to a drawn model."""

import copy
import re

import jax.numpy as jnp
import numpy as np
import xarray

from .numpy_control import NumpyColumnControl, NumpyControl
from .numpy_grid import face_coordinates
from .random_coasts import RaggedCoasts
from .random_columns import ColumnModel

STEPS = 5
WEIGHTS = {f"own_{name}": {"gain": 0.5} for name in ("sin", "cos", "tanh")}
EXTERNAL = {
    name: lambda weights, a, name=name: 2 * weights["gain"] * getattr(jnp, name[4:])(a)
    for name in WEIGHTS
}
STEPPING = ("tendencies", "updates", "constraints")


class Shores(RaggedCoasts):
    """Islands, with only such stencils as the oracle knows beside a coast."""

    def masked(self, at, coast):
        return super().masked(at, coast) | {"mask": f"{self.averaged('wet', at)} > 0.99"}

    def expression(self, at, depth, reach):
        return self.wave()

    def equations(self):
        new = {name: f"laplacian({name}) / 4 + {self.wave()} * cos(t)" for name in "ab"}
        if self.scheme == "updates":
            return {"updates": [{name: f"{name} + dt * ({text})"} for name, text in new.items()]}
        return {"tendencies": new}


def rewritten(data, change):
    """The data with `change` applied to each text in it."""
    if isinstance(data, dict):
        return {key: rewritten(each, change) for key, each in data.items()}
    if isinstance(data, list):
        return [rewritten(each, change) for each in data]
    return change(data) if isinstance(data, str) else data


class Controlled:
    """`data` is for the oracle, and `declared()` says the same to halo.

    The points `floats` move, and feed the field `dye`. The field `w` lacks some conditions.
    """

    def __init__(self, base):
        self.base, self.random, self.arrays = base, base.random, base.arrays
        self.data, self.blocks = copy.deepcopy(base.data), base.blocks
        self.is_column, self.has_coast = isinstance(base, ColumnModel), isinstance(base, Shores)
        self.is_deep = self.data.get("run", {}).get("steps_per_exchange", 1) > 1
        self.features = set()
        self.data.setdefault("points", {})
        self.data["time"]["steps"] = STEPS
        self.add_times()
        if self.draws("step and dt", 0.6):
            self.add_clock()
        if not self.is_deep and self.draws("moving points", 0.85):
            self.add_floats()
        if not self.is_deep and self.draws("adaptive steps", 0.65):
            self.add_adaptive_steps()
        self.external = self.random.choice((0, 0.3, 0.6)) * (not self.is_deep)
        self.features |= {"external functions"} if self.external else set()

    def draws(self, feature, chance):
        if is_drawn := self.base.chance(chance):
            self.features.add(feature)
        return is_drawn

    def oracle(self):
        return (NumpyColumnControl if self.is_column else NumpyControl)(self.data)

    def add_times(self):
        start = self.data["time"]["start"]
        for data in self.data["inputs"].values():
            if data["dims"][0] == "time":
                gaps = self.arrays.uniform(0.4, 0.7, len(data["array"]))
                data["times"] = start - 0.7 + np.cumsum(gaps)
                if self.draws("a cycle", 0.5):
                    shrink = self.random.choice((0.1, 0.3, 1))
                    data["times"] = shrink * data["times"] + self.random.choice((-3, 0, 5))
                    data["cycle"] = float(shrink * gaps.sum())

    def add_clock(self):
        def change(text):
            readings = ["t", "(t + step / 7)", "(t - dt)", "(t + step % 2)"]
            return re.sub(r"\bt\b", lambda _: self.random.choice(readings), text)

        for key in (*STEPPING, "fields", "define", "output"):
            if key in self.data:
                self.data[key] = rewritten(self.data[key], change)

    def positions(self, count):
        """Many are near a side, so that they soon reach it."""

        def coordinate(low, high):
            share = self.random.choice([0.03, 0.3, 0.7]) * self.random.random() / 9
            inside = [low + share * (high - low), *[high - share * (high - low)] * 2]
            return float(self.random.choice([*inside, *self.arrays.uniform(low, high, 2)]))

        ends = {name: face_coordinates(line)[[0, -1]] for name, line in self.data["grid"].items()}
        return {name: [coordinate(*each) for _ in range(count)] for name, each in ends.items()}

    def own_field(self, chance):
        boundary = {}
        for name, line in self.data["grid"].items():
            sides = [] if line.get("periodic") else ["low", "high"][: 2 - line.get("fold", 0)]
            for side in (side for side in sides if self.base.chance(chance)):
                kind = self.random.choice(["dirichlet", "neumann"])
                boundary.setdefault(name, {})[side] = {kind: self.base.number()}
        at = sorted(self.base.location())
        return {"at": at, "boundary": boundary, "initial": self.base.wave()}

    def sampled(self):
        """A text on the grid. Beside a coast, or where walls read fields, it is one field."""
        if self.has_coast or self.is_column:
            return self.random.choice([name for name in self.base.data["fields"] if name != "n"])
        if self.base.chance(0.5):
            return self.random.choice("abf")
        return self.base.expression(self.base.location(), 0, 1)

    def speed(self, axis):
        faces, other = (
            face_coordinates(self.data["grid"][axis]),
            self.random.choice(self.base.names),
        )
        formulas = [f"sin({other} + t) + {self.base.number()}", self.base.number(), "k"]
        formulas += ["tide"] * ("tide" in self.data["inputs"])
        flows = [self.sampled(), self.sampled(), "w"]
        flows += [f"tanh(sample({self.sampled()}, floats)) + cos({other})"]
        text = self.random.choice([*formulas, *flows, *flows])
        cell = round(float(np.diff(faces).mean()), 2)
        return (
            text if text == "w" or (self.has_coast and text in flows[:2]) else f"{cell} * ({text})"
        )

    def add_floats(self):
        data, names = self.data, self.base.names
        axes = [name for name in names if self.base.chance(0.8)] or names
        if self.has_coast:
            data["fields"]["dye"] = self.base.field(self.random.choice("ab"))
        else:
            data["fields"]["dye"] = self.own_field(1)
        data["fields"]["w"] = self.own_field(0.3)
        velocity = {axis: self.speed(axis) for axis in axes}
        data["points"]["floats"] = self.positions(6) | {"velocity": velocity}
        if "few" in data["points"] and self.draws("moving sources", 0.5):
            data["points"]["few"]["velocity"] = rewritten(
                velocity, lambda text: text.replace("floats", "few")
            )
        amplitudes = ["k + t", f"cos({self.random.choice(names)})"]
        amplitudes += [f"sample({self.sampled()}, floats)"]
        source = f"inject(floats, {self.random.choice(amplitudes)})"
        section = self.random.choice([key for key in STEPPING if data.get(key)])
        if section == "tendencies":
            data[section]["dye"] = f"{source} - dye"
        else:
            place = self.random.randint(0, len(data[section]))
            data[section].insert(place, {"dye": f"0.8 * dye + {source}"})
        data["time"].setdefault("scheme", self.random.choice(["ab2", "ab3", "rk3", "rk4"]))
        series = {f"at_{axis}": f"sample({axis}, floats)" for axis in names}
        data["output"]["series"] |= series | {"met": f"sample({self.sampled()}, floats)"}

    def add_adaptive_steps(self):
        data, time = self.data, self.data["time"]
        forms = ["amax(abs({}))", "amin({})", "mean({})"]
        if self.is_column:
            forms = [f"{each[:-1]}, {', '.join(self.base.names)})" for each in forms[:2]]
        state = self.random.choice(forms).format(self.random.choice("ab"))
        if self.has_coast:
            state = "sum(a) / 9"
        if "floats" in data["points"] and self.base.chance(0.3):
            state = f"sum(sample({self.sampled()}, floats))"
        # The first step cannot follow what is itself made from the length of that step.
        if data.get("constraints") or "step and dt" in self.features:
            state = f"min(step, 1) * {state}"
        time["dt"] = f"0.17 + 0.08 * sin(3 * {state} + t)"
        if self.draws("an interval", 0.5):
            data["output"]["interval"] = round(self.random.uniform(0.2, 0.5), 3)
            if data["output"]["interval"] < 0.26:
                self.features.add("steps that would leave a sliver")
                time["dt"] = f"{data['output']['interval']} * (0.994 + 0.005 * sin({state}))"
        if self.draws("checkpoints", 0.2):
            data["checkpoint"] = {"interval": round(self.random.uniform(0.3, 0.5), 3)}
        if self.draws("an end", 0.4):
            time["end"] = time["start"] + self.random.uniform(0.3, 0.45)
            del time["steps"]

    def add_statistics(self):
        output, names = (
            self.data["output"],
            sorted({"a", "b", "d", "dye"} & set(self.data["fields"])),
        )
        recorded = [*names, "f"] if not (self.is_column or self.has_coast) else names
        output |= {kind: self.random.sample(recorded, 2) for kind in ("mean", "min", "max")}
        output |= {"fields": names} | ({} if "interval" in output else {"every": 3})

    def others(self):
        """Other positions for some sets of points, and other values for some inputs."""
        read = str(self.data.get("geometry")) + " wet"
        inputs = {
            name: data["array"] * self.arrays.uniform(-1, 1, data["array"].shape)
            for name, data in self.data["inputs"].items()
            if name not in read and self.base.chance(0.5)
        }
        points = {
            name: self.positions(len(each[self.base.names[0]]))
            for name, each in self.data["points"].items()
            if self.base.chance(0.7)
        }
        return {"points": points, "inputs": inputs}

    def values_of(self, others):
        """The model's own values for the same sets and inputs."""
        points, inputs = self.data["points"], self.data["inputs"]
        return {
            "points": {n: {x: points[n][x] for x in self.base.names} for n in others["points"]},
            "inputs": {name: inputs[name]["array"] for name in others["inputs"]},
        }

    def declared(self, points=None, inputs=None):
        """The arguments of `halo.Model`, with these stand-ins. It writes the inputs' files."""
        data = self.data | {
            "points": {
                n: each | (points or {}).get(n, {}) for n, each in self.data["points"].items()
            },
            "inputs": {name: self.input(name, inputs or {}) for name in self.data["inputs"]},
        }
        if not self.external:
            return data
        choices = np.random.default_rng(0)

        def supplied(match):
            return f"own_{match[0]}" if choices.random() < self.external else match[0]

        for key in (*STEPPING, "fields", "define", "output", "points", "time"):
            if key in data:
                data[key] = rewritten(
                    data[key], lambda text: re.sub(r"\b(sin|cos|tanh)\(", supplied, text)
                )
        return data | {"external": list(EXTERNAL)}

    def input(self, name, arrays):
        data = self.data["inputs"][name]
        array = arrays.get(name, data["array"])
        if "times" not in data:
            return data | {"array": array}
        xarray.DataArray(array, {"time": data["times"]}, data["dims"], name).to_netcdf(f"{name}.nc")
        return {"file": f"{name}.nc", "cycle": data.get("cycle")}
