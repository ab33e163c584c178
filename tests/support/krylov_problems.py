"""Steady models that only the Krylov method solves, on a square of any number of cells."""

HELD = {"low": {"dirichlet": 0}, "high": {"dirichlet": 0}}
CLOSED = {"low": {"neumann": 0}, "high": {"neumann": 0}}
FORCING = "sin(pi * y) + exp(-50 * ((x - 0.3)**2 + (y - 0.6)**2)) + 0.1 * f"
SEA = "(x - 0.6)**2 + (y - 0.45)**2 > 0.04"
WHIRL = {
    "U": "sin(pi * x) * cos(pi * y)",
    "V": "-cos(pi * x) * sin(pi * y)",
}


def field(at=(), walls=HELD, axes="yx", **more):
    return {"at": list(at), "initial": 0, "boundary": dict.fromkeys(axes, walls)} | more


def model(equations, fields=None, define=None, y=None, x=None):
    """A function of the number of cells. The field f is free to be set, and k is a parameter."""

    def of_size(cells, dtype="float64", options=""):
        axis = {"cells": cells, "extent": [0, 1]}
        grid = {"y": axis | (y or {}), "x": axis | (x or {})}
        solves = {name: f"solve({text}{options})" for name, text in equations.items()}
        return {
            "dtype": dtype,
            "grid": grid,
            "parameters": {"k": 1},
            "fields": (fields or {"p": field()}) | {"f": field(axes="")},
            "define": {"F": {"expression": FORCING, "boundary": {}}} | (define or {}),
            "constraints": [solves],
        }

    return of_size


def centred(peclet):
    return f"{peclet} * k * (avg(diff(p, x), x) + 0.5 * avg(diff(p, y), y))"


def whirled(peclet):
    return f"{peclet} * k * div(x=u * upwind(p, u, x), y=v * upwind(p, v, y))"


FLOW = {
    "u": field("x", CLOSED, initial=WHIRL["U"]),
    "v": field("y", CLOSED, initial=WHIRL["V"]),
}
VELOCITIES = {"u": field("x"), "v": field("y")}
PRESSURE = {"p": field(walls=CLOSED)}
PERIODIC = {"periodic": True}
LAYERS = {"a": field(axes=""), "b": field(axes="")}
PUSH = "sin(3 * x) * cos(4 * y)"
WAVE = "sin(2 * pi * x) * cos(2 * pi * y)"


def vorticity(wall):
    return {"w": {"expression": "laplacian(p)", "boundary": dict.fromkeys("yx", wall)}}


def stokes(viscosity, inertia="", fields=VELOCITIES | PRESSURE):
    equations = {
        "p": "div(x=u, y=v) == 0",
        "u": f"{inertia and inertia + ' * u'} - {viscosity} * laplacian(u) + diff(p, x) == {PUSH}",
        "v": f"{inertia and inertia + ' * v'} - {viscosity} * laplacian(v) + diff(p, y) == x * y",
    }
    return model({name: text.strip() for name, text in equations.items()}, fields)


def two_layers(lower_equation):
    upper = f"laplacian(a) + 2700 * k * (b - a) == {WAVE} + f - mean(f)"
    return model({"a": upper, "b": lower_equation}, LAYERS, y=PERIODIC, x=PERIODIC)


def elastic(bulk):
    stress = {"s": {"expression": "div(x=u, y=v)", "boundary": dict.fromkeys("yx", CLOSED)}}
    equations = {
        "u": f"laplacian(u) + {bulk} * k * diff(s, x) == {PUSH}",
        "v": f"laplacian(v) + {bulk} * k * diff(s, y) == x * y",
    }
    return model(equations, VELOCITIES, stress)


def on_a_fold(at):
    walls = {"at": list(at), "initial": 0, "boundary": {"y": {"low": {"dirichlet": 0}}}}
    equation = f"laplacian(p) - 5 * k * (1 - y) * avg(diff(p, x), x) == {WAVE} + y"
    return model({"p": equation}, {"p": walls}, y={"fold": True}, x=PERIODIC)


PROBLEMS = {
    "advection at 20": model({"p": f"{centred(20)} - laplacian(p) == F"}),
    "advection at 1000": model({"p": f"{centred(1000)} - laplacian(p) == F"}),
    "whirl at 10000": model({"p": f"{whirled(1e4)} - laplacian(p) == F"}, {"p": field()} | FLOW),
    "closed advection": model({"p": f"laplacian(p) - {centred(3)} == F"}, PRESSURE),
    "fourth order": model({"p": "k * laplacian(p, order=4) == F"}),
    "clamped plate": model(
        {"p": "k * laplacian(w) == sin(pi * y) + x"},
        {"p": field("yx", CLOSED, mask="max(abs(x - 0.5), abs(y - 0.5)) < 0.4999")},
        vorticity(CLOSED),
    ),
    "hyperdiffusion": model(
        {"p": "p + 1e-5 * k * laplacian(w) - 0.03 * laplacian(p) == F"}, PRESSURE, vorticity(CLOSED)
    ),
    "Stommel with an island": model(
        {"p": "laplacian(p) + 50 * k * avg(diff(p, x), x) == F"}, {"p": field(mask=SEA)}
    ),
    "Munk": model(
        {"p": "laplacian(w) - 37000 * k * avg(diff(p, x), x) == F"}, define=vorticity(HELD)
    ),
    "split plate": model(
        {"p": "laplacian(p) == k * w", "w": "laplacian(w) == F"}, {"p": field(), "w": field()}
    ),
    "Helmholtz at 20": model({"p": "laplacian(p) + 400 * k * p == F"}),
    "two layers": two_layers(f"laplacian(b) + 900 * (a - b) == 2 * {WAVE}"),
    "equal layers": two_layers(f"laplacian(b) + 2700 * (a - b) == 2 * {WAVE}"),
    "opposed layers": two_layers(f"2 * {WAVE} == laplacian(b) + 2700 * (a - b)"),
    "Ekman": model(
        {"a": "laplacian(a) + 3000 * k * b == F", "b": "laplacian(b) - 3000 * a == 0"},
        {"a": field(), "b": field()},
    ),
    "Stokes": stokes("k"),
    "Stokes in a mantle": stokes("1e21 * k"),
    "implicit Stokes": stokes("k", inertia="1000"),
    "implicit waves": model(
        {
            "p": "p + 0.2 * div(x=u, y=v) == F",
            "u": "u + 0.2 * k * diff(p, x) - 0.1 * avg(v, x, y) == 0",
            "v": "v + 0.2 * diff(p, y) + 0.1 * avg(u, x, y) == 0",
        },
        PRESSURE | VELOCITIES,
    ),
    "Cahn-Hilliard": model(
        {"p": "p - 1e-3 * laplacian(w) == F", "w": "w == 2 * p - 1e-3 * k * laplacian(p)"},
        PRESSURE | {"w": field(walls=CLOSED)},
    ),
    "steel": elastic(2.5),
    "centres by a fold": on_a_fold(""),
    "v on a fold": on_a_fold("y"),
    "corners on a fold": on_a_fold("yx"),
}
