"""The layers that a block stores, which decide how its rows and planes fall in the cache."""

import pytest

from halo.backends.native.streams import Streams
from halo.backends.registry import NATIVE
from halo.kernel.graph import Quantity, read, shift
from halo.kernel.sweep import Kernel


def stored(capacity, reach):
    widths = ((reach, reach),) * len(capacity)
    padding = NATIVE.padding(capacity, widths, widths)
    assert min(min(pair) for pair in padding) >= 2 * reach
    return [n + sum(pair) for n, pair in zip(capacity, padding, strict=True)], padding


@pytest.mark.parametrize("points", [100, 250, 496, 1008, 1024, 4090])
@pytest.mark.parametrize("reach", [1, 2, 4])
def test_rows_are_whole_vectors_and_four_in_turn_never_make_whole_pages(points, reach):
    (_, length), _ = stored((50, points), reach)
    assert length % 16 == 0
    assert length % 256 != 0
    assert length < points + 4 * reach + 32


@pytest.mark.parametrize("points", [112, 144, 240, 272])
def test_the_planes_of_a_stencil_start_at_different_places_in_a_page(points):
    (_, rows, length), _ = stored((points,) * 3, 4)
    assert len({plane * rows * length % 1024 for plane in range(8)}) == 8
    assert rows <= points + 16 + 3


def test_a_row_starts_on_a_vector_where_that_takes_no_more_room():
    (_, length), (_, (low, _)) = stored((50, 145), 2)
    assert (length, low) == (160, 8)
    (_, length), (_, (low, _)) = stored((50, 152), 2)
    assert (length, low) == (160, 4)


@pytest.mark.parametrize("points", [510, 1020, 1024, 2048])
def test_rings_in_turn_start_in_different_lines_of_a_page(points):
    a = read(Quantity("a", frozenset({0, 1})))
    kernel = Kernel((("a", shift(a, (-1, 0))),), (9, points + 4), (2, 2), (5, points))
    length = Streams(kernel, 8).row_length
    assert points <= length < points + 144
    assert len({ring * length % 1024 // 16 for ring in range(16)}) == 16


@pytest.mark.parametrize("points", [1000, 2020])
def test_rows_do_not_end_just_short_of_a_page(points):
    (_, length), _ = stored((50, points), 1)
    assert 0 < length % 1024 < 1008
