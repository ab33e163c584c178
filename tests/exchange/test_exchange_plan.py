"""The plan as plain data, and the size and the messages of the program that runs it."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import halo
from halo.declare.field import place
from halo.exchange.plan import Halo, plan_exchange
from halo.exchange.transfers import Copy, Fold, Message
from halo.parallel.decomposition import decompose
from halo.parallel.storage import Storage
from halo.testing.trial import quick_jit


def channel(ny, nx):
    return halo.Grid(y=halo.Axis(ny, (0, 1)), x=halo.Axis(nx, (0, 1), periodic=True))


FIELDS = {name: halo.Field(at=name, boundary={"y": halo.FreeSlip()}) for name in "huv"}


def planned(grid, blocks, widths=None, corners=True):
    """`widths` is by field, and 1 where it is silent."""
    storage = Storage(decompose(grid, blocks, [2, 2]), ((2, 2), (2, 2)), (False, False))
    halos = {
        name: Halo(place(grid, field), (widths or {}).get(name, ((1, 1), (1, 1))), corners)
        for name, field in FIELDS.items()
    }
    return plan_exchange(storage, halos)


@settings(max_examples=30)
@given(st.integers(1, 40), st.integers(0, 100))
def test_blocks_are_balanced_and_cover_the_axis(count, spare):
    split = decompose(halo.Grid(x=halo.Axis(count + spare, (0, 1))), count, [1])
    parts = np.array_split(np.arange(count + spare), count)
    assert split.sizes[0].tolist() == [len(part) for part in parts]
    assert split.offsets[0].tolist() == [part[0] for part in parts]


@pytest.mark.parametrize(
    ("cells", "total", "expected"),
    [
        ((100, 100), 2, (2, 1)),
        ((10, 1000), 4, (1, 4)),
        ((180, 360), 8, (2, 4)),
        ((3, 50), 7, (1, 7)),
    ],
)
def test_a_number_of_blocks_is_cut_for_least_surface(cells, total, expected):
    assert decompose(channel(*cells), total, [1, 1]).counts == expected


def test_all_fields_share_one_message_for_each_direction():
    messages = planned(channel(10, 12), {"y": 2, "x": 3}).messages
    assert [(each.axis, each.side) for each in messages] == [(0, 0), (0, 1), (1, 0), (1, 1)]
    assert all([parcel.strip.array for parcel in each.parcels] == list("huv") for each in messages)
    assert [each.sources.tolist() for each in messages] == [
        [-1, -1, -1, 0, 1, 2],
        [3, 4, 5, -1, -1, -1],
        [2, 0, 1, 5, 3, 4],
        [1, 2, 0, 4, 5, 3],
    ]
    assert [each.elements for each in messages] == [3 * 4, 3 * 4, 3 * 7, 3 * 7]


def test_without_corners_the_strips_are_shorter():
    messages = planned(channel(10, 12), {"x": 3}, corners=False).messages
    assert [each.elements for each in messages] == [10 + 10 + 11] * 2


def test_each_field_sends_only_the_layers_that_it_needs():
    widths = {"h": ((0, 0), (2, 0)), "u": ((0, 0), (1, 0)), "v": ((0, 0), (0, 0))}
    (message,) = planned(channel(10, 12), {"y": 2, "x": 3}, widths).messages
    assert {each.strip.array: each.strip.shape for each in message.parcels} == {
        "h": (5, 2),
        "u": (5, 1),
    }


def test_an_unsplit_axis_sends_nothing():
    operations = [each for phase in planned(channel(10, 1), 1).phases for each in phase]
    assert any(isinstance(each, Copy) for each in operations)
    assert not any(isinstance(each, Message) for each in operations)


def tripolar(nx):
    return halo.Grid(y=halo.Axis(4, (0, 1), fold=True), x=halo.Axis(nx, (0, 1), periodic=True))


def test_only_the_blocks_beside_a_fold_send_across_it():
    plan = planned(tripolar(8), {"y": 2, "x": 4})
    (fold,) = (each for each in plan.transfers if isinstance(each, Fold))
    # The first u of a block lies opposite the first u of another, and not the rest of its u.
    assert [[each.strip.array for each in message.parcels] for message in fold.messages] == [
        ["u"],
        ["h", "u", "v"],
    ]
    assert [message.sources.tolist() for message in fold.messages] == [
        [-1, -1, -1, -1, -1, 7, -1, 5],
        [-1, -1, -1, -1, 7, 6, 5, 4],
    ]


@pytest.mark.parametrize(
    ("names", "blocks", "values"),
    [
        ("huv", 1, []),
        ("h", 4, [6]),
        ("huv", 4, [2 * 1, 2 * (6 + 5 + 6)]),  # with v there are two rows: the fold's and a ghost
        ("h", 5, [1, 4]),
    ],
)
def test_the_messages_and_bytes_that_cross_a_fold(names, blocks, values):
    fields = {name: FIELDS[name] for name in names}
    domain = halo.Domain(
        tripolar(24), fields, {"y": 1}, transport="shard_map", blocks={"x": blocks}
    )
    rows, columns = domain.layout("h").block_shape
    state = dict.fromkeys(names, jax.ShapeDtypeStruct((rows, columns * blocks), np.float32))
    program = str(jax.make_jaxpr(domain.exchange)(state))
    assert program.count("= ppermute") == len(values)
    assert sorted(map(int, re.findall(r"f32\[(\d+)\] = ppermute", program))) == values


@settings(max_examples=30)
@given(st.integers(2, 40), st.integers(0, 60))
def test_a_block_sends_at_most_once_in_each_message_across_a_fold(count, spare):
    plan = planned(tripolar(2 * (count + spare)), {"x": count})
    (fold,) = (each for each in plan.transfers if isinstance(each, Fold))
    for message in fold.messages:
        senders = message.sources[message.sources >= 0].tolist()
        assert len(senders) == len(set(senders))


def operations_in(jaxpr):
    inner = (each for eqn in jaxpr.eqns for each in jax.extend.core.jaxprs_in_params(eqn.params))
    return len(jaxpr.eqns) + sum(map(operations_in, inner))


def test_the_program_does_not_grow_from_9_blocks_to_100_000():
    def size(y, x):
        grid = channel(3 * y + 1, 3 * x + 1)
        domain = halo.Domain(grid, FIELDS, transport="serial", blocks={"y": y, "x": x})
        state = dict.fromkeys(FIELDS, jax.ShapeDtypeStruct((6 * y, 6 * x), float))
        return operations_in(jax.make_jaxpr(domain.exchange)(state).jaxpr)

    assert size(250, 400) == size(3, 3) > 100


def test_each_dtype_has_one_buffer_and_an_even_split_has_static_slices():
    domain = halo.Domain(channel(4, 4), FIELDS, transport="shard_map", blocks={"y": 2, "x": 2})
    dtypes = {"h": jnp.float32, "u": jnp.float32, "v": jnp.int8}
    state = {name: jax.ShapeDtypeStruct((3, 8, 8), dtype) for name, dtype in dtypes.items()}
    program = str(jax.make_jaxpr(domain.exchange)(state))
    assert len(re.findall(r"= ppermute", program)) == 2 * 4
    assert not re.search(r"= dynamic_slice", program)


@pytest.mark.parametrize(("names", "width"), [("huv", 1), ("v", {"x": (1, 0)})])
def test_an_exchange_needs_no_temporary_of_a_field_s_size(names, width):
    domain = halo.Domain(channel(300, 400), FIELDS, width, transport="serial", blocks=1)
    state = dict.fromkeys(names, jax.ShapeDtypeStruct(domain.layout("v").block_shape, np.float32))
    compiled = jax.jit(domain.exchange, donate_argnums=0).lower(state).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 300 * 400 * 4 / 10


def test_ghosts_have_the_same_bits_on_any_split():
    """XLA fuses a multiply and an add for some shapes and not for others, unless it is stopped."""
    fields = {
        "a": halo.Field(boundary={"south": halo.Neumann("g"), "north": halo.Robin(0.3, 0.7, "g")}),
        "b": halo.Field(at="v", boundary={"y": halo.Robin(0.3, 0.7, "g")}),
    }
    generator, grid = np.random.default_rng(0), channel(3, 67)
    wholes = {name: generator.normal(size=(n, 67)).astype("f") for name, n in [("a", 3), ("b", 4)]}
    g = generator.normal(size=67).astype("f")

    def ghost_rows(blocks, jit):
        domain = halo.Domain(grid, fields, {"y": 1}, transport="serial", blocks={"x": blocks})
        state = jit(lambda s, g: domain.exchange(s, parameters={"g": g}))(domain.scatter(wholes), g)
        return np.stack([state[name][:, :67] for name in fields])

    # Unoptimised, XLA rounds each operation.
    np.testing.assert_array_equal(ghost_rows(1, jax.jit), ghost_rows(67, quick_jit))
