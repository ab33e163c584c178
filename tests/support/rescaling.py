"""Rewrites a random model in other units, and about another origin."""

import ast
import random

VALUES_IN_A_CALL = {"diff": 1, "avg": 1, "shift": 1, "upwind": 2, "weno": 2, "wenoz": 2}
FIELDS = "abcd"


class Units:
    """Lengths are `origin + length * x`, times `epoch + duration * t`, and fields `size * a`."""

    def __init__(self, seed):
        draw = random.Random(seed)

        def power(low, high):
            return draw.uniform(1, 10) * 10 ** draw.randint(low, high)

        self.length, self.duration, self.size = power(-10, 10), power(-12, 12), power(-12, 12)
        self.origin, self.epoch = self.length * power(4, 6), self.duration * power(5, 7)

    def position(self, x):
        return self.origin + self.length * x

    def model(self, data):
        """The same model, in float32. Its equations are those given, with each name converted."""
        self.axes = list(data["grid"])
        time = data["time"]
        equations = {}
        if "tendencies" in data:
            equations["tendencies"] = self.each(data["tendencies"], "size / duration")
        else:
            equations["updates"] = [self.each(item, "size") for item in data["updates"]]
        scales = {name: getattr(self, name) for name in vars(self) if name != "axes"}
        return data | {
            "dtype": "float32",
            "parameters": data["parameters"] | scales,
            "grid": {
                name: axis | {"extent": [self.position(end) for end in axis["extent"]]}
                for name, axis in data["grid"].items()
            },
            "points": {
                name: {axis: [self.position(x) for x in along] for axis, along in points.items()}
                for name, points in data["points"].items()
            },
            "fields": {name: self.field(field) for name, field in data["fields"].items()},
            "define": {
                name: {
                    "expression": self.text(definition["expression"]),
                    "boundary": self.boundary(definition["boundary"], "1"),
                }
                for name, definition in data["define"].items()
            },
            **equations,
            "time": time
            | {
                "dt": self.duration * time["dt"],
                "start": self.epoch + self.duration * time["start"],
            },
            "output": {"series": self.each(data["output"]["series"], "1")},
        }

    def field(self, field):
        converted = {
            "initial": self.text(field["initial"], "size"),
            "boundary": self.boundary(field["boundary"], "size"),
        }
        if "mask" in field:
            converted["mask"] = self.text(field["mask"])
        return field | converted

    def boundary(self, boundary, size):
        def condition(given):
            ((kind, value),) = given.items()
            if kind == "robin":
                a, b = self.text(value["a"]), self.text(value["b"], "length")
                return {kind: {"a": a, "b": b, "value": self.text(value["value"], size)}}
            return {kind: self.text(value, size if kind == "dirichlet" else f"{size} / length")}

        return {
            axis: {side: condition(given) for side, given in sides.items()}
            for axis, sides in boundary.items()
        }

    def each(self, texts, factor):
        return {name: self.text(text, factor) for name, text in texts.items()}

    def text(self, text, factor="1"):
        if text == 0:
            return text
        return f"({self.convert(ast.parse(str(text), mode='eval').body)}) * ({factor})"

    def convert(self, node):
        """The text that has the value which this expression had in the old units."""
        if isinstance(node, ast.Name):
            return self.name(node.id)
        if isinstance(node, ast.Call):
            return self.call(node)
        for field, value in ast.iter_fields(node):
            if isinstance(value, ast.expr):
                setattr(node, field, self.parsed(value))
            elif field == "comparators":
                node.comparators = [self.parsed(each) for each in value]
        return ast.unparse(node)

    def parsed(self, node):
        return ast.parse(self.convert(node), mode="eval").body

    def name(self, name):
        if name in self.axes:
            return f"(({name} - origin) / length)"
        if name[0] == "d" and name[1:] in self.axes:
            return f"({name} / length)"
        if name == "t":
            return "((t - epoch) / duration)"
        return f"({name} / size)" if name in FIELDS else name

    def call(self, node):
        function, volume = node.func.id, f"length**{len(self.axes)}"
        values = VALUES_IN_A_CALL.get(function, 9)
        arguments = [self.convert(each) for each in node.args[:values]]
        arguments += map(ast.unparse, [*node.args[values:], *node.keywords])
        if function == "inject":
            arguments[1] = f"({arguments[1]}) * {volume}"
        factor = {"diff": "* length", "laplacian": "* length**2", "integral": f"/ {volume}"}
        return f"({function}({', '.join(arguments)}) {factor.get(function, '')})"
