"""Models that run in an instant, and checks on what they write."""

from pathlib import Path

import pytest
import xarray

import halo

both_formats = pytest.mark.parametrize("path", ["out.zarr", "out.nc"])

# It has all that a checkpoint could lose: history, faces, a constant field, a wall that moves.
WAVES = """\
name: waves
grid:
  y: {cells: 7, extent: [0, 7], units: m}
  x: {cells: 10, extent: [0, 10], units: m, periodic: true}
parameters: {g: 1}
points: {gauges: {x: [2.2, 7.5], y: 3.1}}
fields:
  h: {initial: cos(pi * x/5) * y/7, boundary: {y: {neumann: 0}}, units: m}
  u: {at: u}
  v: {at: v, boundary: {south: {dirichlet: 0.1 * sin(t)}, north: free_slip}}
  depth: {initial: 1 + x * y/100, boundary: {y: {neumann: 0}}}
define:
  flux: avg(depth, x) * u
tendencies:
  h: -diff(flux, x) - diff(avg(depth, y) * v, y)
  u: -g * diff(h, x)
  v: -g * diff(h, y)
time: {scheme: ab3, dt: 0.05, start: 3, steps: 20, units: s}
output:
  every: 3
  fields: [h, v, flux]
  series: {level: "sample(h, gauges)", highest: amax(h)}
"""

# Cell i holds i + 100 * step, so that every value of every record is known.
COUNTER = """\
name: counter
grid: {x: {cells: 10, extent: [0, 10]}}
fields: {c: {initial: x - 0.5}}
tendencies: {c: 100}
time: {scheme: euler, dt: 1, steps: 19}
output: {every: 1}
"""

# Step 7 divides by zero, in cell 8 only.
DOOMED = """\
name: doomed
grid: {x: {cells: 10, extent: [0, 10]}}
fields: {calm: {}, c: {}}
tendencies: {c: "1 / (1 - (t == 6) * (x == 8.5))"}
time: {scheme: euler, dt: 1, steps: 40}
checkpoint: {every: 5}
"""

# It has all that only format 2 can hold: a step that follows the state, means, moving points, names
# and a second output with a window.
DRIFT = """\
name: drift
grid: {x: {cells: 11, extent: [0, 11], periodic: true}}
parameters: {speed: 1}
points:
  gauges: {x: [2.2, 7.5], name: [Hilo, Tromsø]}
  floats: {x: [1, 10.9], velocity: {x: speed * h}}
fields: {h: {initial: 2 + sin(2 * pi * x/11), units: m}}
tendencies: {h: "shift(h, x, -1) - 1.01 * h"}
time: {scheme: ab3, dt: 0.2 / amax(h), start: 3, steps: 25, units: s}
output:
  - interval: 0.3
    mean: [h]
    max: [h]
    series: {level: "sample(h, gauges)", places: "sample(x, floats)"}
  - {path: seam.nc, every: 4, min: [h], at: {x: [-3, 2]}, series: {level: "sample(h, gauges)"}}
checkpoint: {every: 7}
"""


def model(text, **overrides):
    """Overrides are spelled as in time__steps=3."""
    file = Path(f"{text.split()[1]}.yaml")
    if not file.exists():  # ranks share the folder
        file.write_text(text, encoding="utf-8")
    return halo.load(file, {key.replace("__", "."): value for key, value in overrides.items()})


def simulation(text, *, transport="serial", blocks=1, **overrides):
    return halo.Simulation(
        model(text, **overrides), transport=transport, blocks=blocks, backend="xla"
    )


def finish(simulated, output, **options):
    """The whole output of a run."""
    with simulated.run(output, progress=False, **options) as dataset:
        return dataset.load()


def refused(simulated, output, words, **options):
    """Checks that the run is refused with these words, and that it changes no file."""
    before = contents()
    with pytest.raises(halo.InputError, match=words):
        finish(simulated, output, **options)
    assert contents() == before


def run(text, output, *, transport="serial", blocks=1, overwrite=False, resume=False, **overrides):
    native = halo.Simulation(
        model(text, **overrides), transport=transport, blocks=blocks, backend="native"
    )
    return finish(native, output, overwrite=overwrite, resume=resume)


def read(path):
    with xarray.open_dataset(path) as dataset:
        return dataset.load()


def assert_same_records(actual, expected):
    """Bit for bit."""
    assert actual.h.notnull().all()
    assert actual.level.notnull().all()
    xarray.testing.assert_equal(actual, expected)


def contents(folder="."):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def assert_same_output(actual, expected):
    """Bit for bit, with all attributes but the model's text."""
    actual, expected = (each.assign_attrs(halo_model="") for each in (actual, expected))
    xarray.testing.assert_identical(actual, expected)
