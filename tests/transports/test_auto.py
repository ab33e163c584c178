"""`auto` once JAX has started. The tests' process has 8 devices, and can have no more."""

import jax
import numpy as np
import pytest
import scipy.sparse
from support.short_runs import COUNTER, model

import halo
from halo.parallel.transport import load_transport
from halo.schedule.split import connect_model

RING = halo.Grid(x=halo.Axis(20, (0, 20), periodic=True))


@pytest.fixture(autouse=True)
def started():
    assert jax.device_count() == 8


@pytest.mark.parametrize(("blocks", "taken"), [(8, "shard_map"), (9, "serial")])
def test_a_model_takes_serial_only_if_devices_lack(blocks, taken):
    by_argument = connect_model(model(COUNTER), None, blocks)
    by_file = connect_model(model(COUNTER, run__blocks=blocks), None, None)
    over_file = connect_model(model(COUNTER, run__transport="shard_map"), "auto", blocks)
    for name, transport, decomposition in (by_argument, by_file, over_file):
        assert (name, decomposition.size) == (taken, blocks)
        assert isinstance(transport, load_transport(taken))


def test_a_domain_and_an_operator_run_with_more_blocks_than_devices():
    domain = halo.Domain(RING, {"c": halo.Field()}, blocks=9)
    assert (domain.transport, domain.blocks) == ("serial", {"x": 9})
    assert domain.sum("c", domain.exchange(domain.scatter({"c": np.arange(20.0)}))["c"]) == 190

    matrix = scipy.sparse.diags_array([1.0, 2.0], offsets=[0, 1], shape=(20, 20))
    operator = halo.SparseOperator(matrix, blocks=9, backend="xla")
    assert (operator.transport, operator.blocks) == ("serial", 9)
    product = operator.gather(operator @ operator.scatter(np.arange(20.0)))
    assert product.tolist() == (matrix @ np.arange(20.0)).tolist()


def test_a_transport_that_is_named_is_not_replaced():
    for connect in (
        lambda: connect_model(model(COUNTER, run__transport="shard_map"), None, 9),
        lambda: connect_model(model(COUNTER), "shard_map", 9),
        lambda: halo.Domain(RING, {"c": halo.Field()}, transport="shard_map", blocks=9),
        lambda: halo.SparseOperator(scipy.sparse.eye_array(20), transport="shard_map", blocks=9),
    ):
        with pytest.raises(halo.InputError, match="or the serial transport"):
            connect()
