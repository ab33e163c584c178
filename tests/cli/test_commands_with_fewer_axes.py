"""`halo plot`, `plan` and `check` on models whose fields lack axes or have coupled walls."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest
from halo_transports.serial import SerialTransport
from support.command import halo as command
from support.layers import LAYERS
from support.short_runs import finish, model, simulation

import halo
from halo import testing
from halo.plot import picture
from halo.schedule import builder
from halo.testing.models import case_for
from halo.testing.run_walls import run_reads_oracle_ghosts

SUBSTEPS = """\
name: substeps
grid:
  z: {cells: 6, extent: [-6, 0]}
  y: {cells: 5, extent: [0, 5]}
  x: {cells: 16, extent: [0, 16], periodic: true}
fields:
  eta: {axes: [y, x], initial: sin(x)}
  U: {axes: [y, x], at: u}
  T: {}
updates:
  - repeat: 11
    updates: [{eta: "eta - diff(U, x) / 9"}, {U: "U - diff(eta, x) / 9"}]
  - T: eta
time: {dt: 1, steps: 1}
"""


def plan(text, *arguments):
    Path("model.yaml").write_text(text)
    result = command("plan", "model.yaml", *arguments)
    assert result.status == 0, result.stderr
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


def test_a_plot_has_the_fields_own_axes(monkeypatch):
    output = finish(simulation(LAYERS), "out.zarr")
    made, figure_of = [], picture.figure_of
    monkeypatch.setattr(picture, "figure_of", lambda *a: made.append(figure_of(*a)) or made[-1])

    def drawn(field):
        result = command("plot", "out.zarr", "--field", field)
        assert result.status == 0, result.stderr
        return made[-1][0].axes[0]

    surface = drawn("eta")
    assert surface.get_title() == "layers: eta at time = 0.06"
    shown = surface.collections[0].get_array().filled(np.nan)
    np.testing.assert_array_equal(shown, output.eta[-1].where(output.x > 2))
    for name, along, values in (
        ("profile", "z", output.profile[-1]),
        ("heat", "time", output.heat),
    ):
        (line,) = drawn(name).lines
        np.testing.assert_array_equal(line.get_data(), [output[along], values])

    for options, words in (
        (["eta", "--at", "z=0"], "Leave out --at z, since eta does not vary along z."),
        (["heat", "--output", "heat.gif"], "heat is one number in each record"),
    ):
        result = command("plot", "out.zarr", "--field", *options)
        assert (result.status, words in result.stderr) == (2, True)


def test_a_plan_counts_what_a_repeat_of_surface_fields_sends(monkeypatch):
    summary = plan(SUBSTEPS, "--blocks", "z=2,x=2", "--backend", "xla", "--json")
    assert summary["widths"]["eta"] == {"y": [0, 0], "x": [1, 0]}
    assert summary["repeats"] == [{"fields": ["eta", "U"], "turns": 11, "turns_per_exchange": 4}]
    assert [(each["axis"], each["times"]) for each in summary["messages"]] == [("x", 3)] * 2
    deeper = plan(SUBSTEPS, "--blocks", "z=2,x=2", "--set", "grid.z.cells=600", "--json")
    assert deeper["bytes_per_step"] == summary["bytes_per_step"]

    simulated, sent, permute = (
        simulation(SUBSTEPS, blocks={"z": 2, "x": 2}),
        [],
        SerialTransport.permute,
    )
    state = simulated.initial_state()

    def counting(self, buffer, sources):
        jax.debug.callback(lambda size=buffer.nbytes: sent.append(size))
        return permute(self, buffer, sources)

    monkeypatch.setattr(SerialTransport, "permute", counting)
    simulated.advance(state, 1)
    jax.effects_barrier()
    assert (len(sent), sum(sent)) == (summary["messages_per_step"], summary["bytes_per_step"])


def test_a_plan_says_what_it_does_not_count():
    assert "The repeat of eta, U takes 4 of its 11 turns on one" in plan(
        SUBSTEPS, "--blocks", "x=2"
    )
    words = "leave out what cumint, edge and sums along x send"
    assert words in plan(LAYERS, "--blocks", "x=2")
    assert "cumint" not in plan(LAYERS, "--blocks", "1")


@pytest.mark.long
def test_check_passes_fewer_axes_and_names_the_coupled_walls():
    model(LAYERS)
    result = command("check", "layers.yaml", "--examples", 2)
    assert result.status == 0, result.stderr
    assert result.stdout == (
        "layers: all properties hold in 4 cases on shard_map\n"
        "These boundary values are coupled, so they were compared with one block, "
        "and not with NumPy: T on the high side of z\n"
    )


def test_check_catches_wrong_ghosts_of_a_surface(monkeypatch):
    walled = model(SUBSTEPS, fields__eta__boundary={"y": {"dirichlet": "x"}}, run__backend="xla")
    case = case_for(walled, "serial")
    case = testing.Case(case.grid, {"eta": case.fields["eta"]}, 1, blocks={"z": 2, "x": 2})
    run_reads_oracle_ghosts(walled, case)
    fill = builder.wall_as_fill

    def with_wrong_value(storage, transfer, array, values):
        return fill(storage, transfer, array, {role: each + 1 for role, each in values.items()})

    monkeypatch.setattr(builder, "wall_as_fill", with_wrong_value)
    with pytest.raises(AssertionError, match=r"a step reads eta\[-1, -1\]"):
        run_reads_oracle_ghosts(walled, case)


@pytest.mark.long
def test_check_catches_one_number_that_depends_on_the_split(monkeypatch):
    grid = halo.Grid(x=halo.Axis(6, (0, 1), periodic=True))
    fields = {"c": halo.Field(initial=1), "total": halo.Field(axes=[])}
    summing = halo.Model(grid, fields, halo.Time(1, 1), updates=[{"total": "amax(c * x)"}])
    monkeypatch.setattr(SerialTransport, "allreduce", lambda self, value, reduction: value)
    with pytest.raises(AssertionError, match="after 3 steps, total is"):
        testing.steps_agree(summing)(testing.Case(grid, fields, blocks={"x": 2}))
