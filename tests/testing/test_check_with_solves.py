"""`halo check` on models with solves, constraints, repeats and no time."""

from pathlib import Path

import pytest
from halo_transports.serial import SerialTransport
from support import EXAMPLES
from support.command import halo as command

import halo
from halo import testing

STEADY = """
grid: {x: {cells: 9, extent: [0, 1]}}
fields: {c: {boundary: {west: {dirichlet: 1}, east: {neumann: 2}}}}
constraints: [{c: "solve(laplacian(c) == sin(9 * x), method=krylov)"}]
run: {backend: xla}
"""
STEPPED = """
grid: {x: {cells: 9, extent: [0, 1]}}
fields: {c: {boundary: {x: {dirichlet: t}}}, smooth: {boundary: {x: {neumann: 1}}}}
tendencies: {c: smooth}
constraints: [{smooth: solve(smooth - stage_dt * laplacian(smooth) == c)}]
updates: [{repeat: 2, updates: [{c: "avg(avg(c, x), x)"}]}]
time: {dt: 0.1, steps: 1, scheme: euler}
run: {backend: xla}
"""


def saved(text):
    Path("model.yaml").write_text(text)
    return "model.yaml"


def check_on_two_blocks(model, cells=9):
    grid = halo.Grid(x=halo.Axis(cells, (0, 1)))
    testing.steps_agree(model)(testing.Case(grid, model.fields, blocks={"x": 2}))


def test_a_steady_solution_that_depends_on_its_split_is_caught(monkeypatch):
    model = halo.load(saved(STEADY), {"constraints.0.c": "solve(laplacian(c) == sin(9 * x))"})
    check_on_two_blocks(model)
    monkeypatch.setattr(SerialTransport, "permute", lambda self, buffer, sources: buffer)
    with pytest.raises(AssertionError, match=r"in the solution, c\[\d\]"):
        check_on_two_blocks(model)


@pytest.mark.long
@pytest.mark.parametrize("text", [STEADY, STEPPED], ids=["steady", "stepped"])
def test_halo_check_passes_a_model_with_solves(text):
    result = command("check", saved(text), "--examples", 1)
    assert result.status == 0, result.stderr
    assert result.stdout == "model: all properties hold in 2 cases on shard_map\n"


@pytest.mark.long
def test_a_projection_in_float32_agrees_on_blocks_that_round_differently():
    model = halo.load(EXAMPLES / "rayleigh_benard.yaml", {"run.backend": "xla"})
    grid = halo.Grid(z=halo.Axis(9, (0, 1)), x=halo.Axis(16, (0, 4), periodic=True))
    testing.steps_agree(model)(testing.Case(grid, model.fields, blocks={"z": 2, "x": 3}))


@pytest.mark.long
def test_a_solve_that_fails_on_one_block_is_blamed_on_no_split():
    solve = "solve(laplacian(c) == sin(9 * x), method=krylov, max_iterations=1)"
    model = halo.load(saved(STEADY), {"constraints.0.c": solve, "grid.x.cells": 200})
    with pytest.raises(halo.InputError, match="even on one block, the solve for c did not"):
        check_on_two_blocks(model, 200)
