"""`halo plan` on the jet, against figures worked out by hand."""

import json
import sys

from support import EXAMPLES
from support.command import halo, halo_process

JET = EXAMPLES / "shallow_water.yaml"


def plan(*arguments):
    result = halo("plan", JET, "--json", *arguments)
    assert result.status == 0, result.stderr
    return json.loads(result.stdout)


def test_a_step_is_one_exchange_of_width_one():
    summary = plan("--blocks", "y=3,x=4")
    assert summary["blocks"] == {"y": 3, "x": 4}
    assert summary["block_cells"] == {"y": [60, 60], "x": [90, 90]}
    assert summary["exchanges_per_step"] == 1
    assert summary["widths"] == {name: {"y": [1, 1], "x": [1, 1]} for name in "huv"}
    assert [(each["axis"], sorted(each["fields"])) for each in summary["messages"]] == [
        (axis, ["h", "u", "v"]) for axis in "yyxx"
    ]
    assert summary["messages_per_step"] == 4
    # Along y the outer blocks have a wall on one side. Along x every block has two neighbours.
    assert summary["total_messages_per_step"] == 2 * 8 + 2 * 12
    surface = 3 * 4 * 2 * (60 + 90)
    assert surface <= summary["bytes_per_step"] <= 1.05 * surface


def test_one_block_sends_nothing():
    summary = plan("--blocks", "1")
    assert (summary["messages"], summary["bytes_per_step"]) == ([], 0)


def test_settings_reach_the_plan():
    single = plan("--blocks", "x=2")
    double = plan("--blocks", "x=2", "--set", "dtype=float64", "--set", "grid.x.cells=37")
    assert double["block_cells"]["x"] == [18, 19]
    assert double["bytes_per_step"] == 2 * single["bytes_per_step"]


def test_the_table_is_made_for_many_blocks_without_jax():
    script = "import sys; sys.modules['jax'] = None; from halo.cli import main; main()"
    result = halo_process("plan", JET, "--blocks", "1000", command=(sys.executable, "-c", script))
    assert result.status == 0, result.stderr
    assert "1 exchange" in result.stdout
    assert "4 messages" in result.stdout


def test_a_deep_halo_is_one_exchange_for_several_steps():
    summary = plan("--blocks", "y=3", "--set", "run.steps_per_exchange=4")
    assert (summary["steps_per_exchange"], summary["deep_exchange"]["messages"]) == (4, 2)
    assert [each["layers"] for each in summary["deep_exchange"]["list"]] == [4, 4]
    assert plan("--blocks", "y=3", "--set", "run.steps_per_exchange=1")["deep_exchange"] is None
    refusal = halo("plan", JET, "--blocks", "y=90", "--set", "run.steps_per_exchange=4")
    assert (refusal.status, "need a halo of 4 along y" in refusal.stderr) == (2, True)
