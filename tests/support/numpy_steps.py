"""How the NumPy oracle starts and takes a step: schemes, constraints and updates."""

import re

import numpy as np

from .numpy_solves import solved


def initial_fields(oracle, given):
    """An initial value or a mask may read the fields that are declared before it."""
    fields, t = {}, oracle.model["time"]["start"]
    for name, field in oracle.model["fields"].items():
        if name in given:
            fields |= oracle.assigned(fields | {name: given[name]}, {name: name}, t)
        else:
            fields |= oracle.assigned(fields, {name: field["initial"]}, t)
    return constrained(oracle, fields, oracle.model.get("constraints", []), t)


def next_fields(oracle, fields, t, slopes):
    """The fields one step later. It adds this step's first slope to `slopes`."""
    tendencies, constraints = oracle.model.get("tendencies"), oracle.model.get("constraints", [])
    updates = oracle.model.get("updates", [])
    advanced = set()
    fields = after_stages(oracle, fields, t, slopes)
    if tendencies:
        advanced = set(tendencies).union(*unrolled(constraints))
        constraints = disturbed(oracle, constraints, set().union(*unrolled(updates)))
    for outer in updates:
        if "repeat" in outer:
            advanced = advanced.union(*filter(is_solve, unrolled([outer])))
        for item in unrolled([outer]):
            if is_solve(item):
                fields = fields | solved(oracle, fields, item, t, None, advanced, item)
                advanced = advanced | set(item)
            else:
                fields = fields | oracle.assigned(fields, item, t, advanced=advanced)
    return constrained(oracle, fields, constraints, t + oracle.lengths[-1])


def after_stages(oracle, fields, t, slopes):
    if not (k1 := oracle.slopes(fields, t)):
        return fields
    time, dt, latest = oracle.model["time"], oracle.lengths[-1], fields
    scheme, epsilon = time["scheme"], time.get("epsilon", 0)
    constraints = oracle.model.get("constraints", []) if "tendencies" in oracle.model else []

    def stage(fraction, *terms, kept=0):
        """Moves to t + fraction * dt, by weighted slopes, from a blend with the latest stage."""
        nonlocal latest
        moved = {
            name: (1 - kept) * fields[name]
            + kept * latest[name]
            + dt * sum(weight * slope[name] for weight, slope in terms)
            for name in k1
        }
        moved = oracle.confined(moved)
        stage_dt = dt * sum(weight for weight, _ in terms)
        latest = constrained(oracle, latest | moved, constraints, t + fraction * dt, stage_dt)
        return latest

    def slope_after(fraction, *terms, kept=0):
        return oracle.slopes(stage(fraction, *terms, kept=kept), t + fraction * dt)

    slopes.append(k1)
    if scheme == "rk3":  # in Shu and Osher's own form, which limiters rely on
        k2 = slope_after(1, (1, k1))
        k3 = slope_after(1 / 2, (1 / 4, k2), kept=1 / 4)
        return stage(1, (2 / 3, k3), kept=2 / 3)
    if scheme == "rk4":
        k2 = slope_after(1 / 2, (1 / 2, k1))
        k3 = slope_after(1 / 2, (1 / 2, k2))
        k4 = slope_after(1, (1, k3))
        return stage(1, (1 / 6, k1), (1 / 3, k2), (1 / 3, k3), (1 / 6, k4))
    if scheme == "euler" or len(slopes) == 1:
        return stage(1, (1, k1))
    lengths = [dt] * 3 if len(oracle.lengths) == 1 else oracle.lengths
    if scheme == "ab2" or len(slopes) == 2:
        ahead = (0.5 + epsilon) * dt / lengths[-2]
        return stage(1, (1 + ahead, k1), (-ahead, slopes[-2]))
    # The weights give the mean over the step of any parabola through the three slopes.
    times = np.array([0, -lengths[-2], -lengths[-2] - lengths[-3]]) / dt
    weights = np.linalg.solve(np.vander(times, increasing=True).T, [1, 1 / 2, 1 / 3])
    return stage(1, *zip(weights, slopes[:-4:-1], strict=True))


def constrained(oracle, fields, items, t, stage_dt=None):
    for item in unrolled(items):
        if is_solve(item):
            fields = fields | solved(oracle, fields, item, t, stage_dt)
        else:
            fields = fields | oracle.assigned(fields, item, t, stage_dt=stage_dt)
    return fields


def is_solve(item):
    return any(str(text).startswith("solve(") for text in item.values())


def unrolled(items):
    flat = []
    for item in items:
        flat += item["repeat"] * unrolled(item["updates"]) if "repeat" in item else [item]
    return flat


def disturbed(oracle, constraints, changed):
    """The items that read a changed field, and all that feed them or are fed by them."""
    writes = [{name for each in unrolled([item]) for name in each} for item in constraints]
    reads = [
        names_read(oracle, [list(each.values()) for each in unrolled([item])])
        for item in constraints
    ]
    again = [bool(names & changed) for names in reads]
    pairs = [(first, later) for later in range(len(again)) for first in range(later)]
    feeds = [(first, later) for first, later in pairs if writes[first] & reads[later]]
    for first, later in feeds * len(constraints):
        again[first] = again[later] = again[first] or again[later]
    return [item for item, runs in zip(constraints, again, strict=True) if runs]


def names_read(oracle, texts):
    words, define = set(re.findall(r"\w+", str(texts))), oracle.model["define"]
    inner = (names_read(oracle, define[name]["expression"]) for name in words & set(define))
    return words.union(*inner)
