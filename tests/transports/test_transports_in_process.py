"""The serial and shard_map transports: known answers, derivatives, conformance and drawn cases."""

import functools

import numpy as np
import pytest
from support import small_channel
from support.folded import folds_and_transposes
from support.known_answers import KNOWN_ANSWERS

from halo import testing

pytestmark = [pytest.mark.optimised, pytest.mark.parametrize("transport", ["serial", "shard_map"])]


@pytest.mark.parametrize("name", KNOWN_ANSWERS)
def test_a_known_answer(transport, name):
    function, blocks = KNOWN_ANSWERS[name]
    function(transport, blocks)


@functools.cache
def derivatives_on_whole_arrays():
    return small_channel.transformed(small_channel.whole_loss)


def test_every_transformation_passes_through_walls_and_reductions(transport):
    found = small_channel.transformed(small_channel.split_loss(transport, {"y": 2, "x": 2}))
    np.testing.assert_allclose(found, derivatives_on_whole_arrays(), rtol=1e-10, atol=1e-12)


def test_it_carries_a_fold_between_uneven_blocks(transport):
    folds_and_transposes(transport, {"y": 2, "x": 3})


def test_it_conforms_and_passes_drawn_cases(transport):
    # tests/testing draws its cases on the serial transport.
    testing.check_transport(transport, {"y": 2, "x": 3}, examples=int(transport != "serial"))
