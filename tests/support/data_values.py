"""What a model makes of its data, seen through the public API."""

import numpy as np

from .small_models import fields_after, line, values_of

_GAP = -123456.0


def read_along_x(data, cells, **axis):
    """An input's value in each cell of one axis, with NaN where it is missing."""
    fields = {"seen": {"initial": f"where(a == a, a, {_GAP})"}}
    seen = fields_after(0, {"x": line(cells) | axis}, fields, inputs={"a": data})["seen"]
    return np.where(seen == _GAP, np.nan, seen)


def read_at(start, units, dt=1, steps=1, **inputs):
    """The value of each input at the start of a run."""
    time = {"start": start, "dt": dt, "steps": steps, "units": units}
    return values_of(list(inputs), {"x": line(1)}, {"h": {}}, inputs=inputs, time=time)
