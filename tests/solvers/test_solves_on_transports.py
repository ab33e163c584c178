"""Every method's values and derivatives, on real MPI ranks and on a transport from elsewhere."""

from importlib.metadata import EntryPoint

import numpy as np
import pytest
from support import EXAMPLES, four_methods
from support.ranks import on_ranks

from halo.parallel import transport


def on_this_rank():
    return four_methods.by_halo("mpi4jax", {"x": 2})


def assert_agrees_with_numpy(found):
    (values, *slopes), (expected, *differences) = found.T, four_methods.by_numpy().T
    np.testing.assert_allclose(values, expected, 1e-10)
    np.testing.assert_allclose(slopes, differences, 1e-6)


def test_values_and_derivatives_under_vmap_on_two_uneven_ranks():
    first, second = on_ranks(2, on_this_rank)
    assert_agrees_with_numpy(first)
    np.testing.assert_array_equal(first, second)


@pytest.mark.long
def test_a_transport_with_only_the_required_methods_gives_the_serial_results(monkeypatch):
    serial = four_methods.by_halo("serial", 1)
    assert_agrees_with_numpy(serial)
    monkeypatch.syspath_prepend(EXAMPLES / "toy_transport")
    toy = EntryPoint("toy", "toy_transport:ToyTransport", "halo.transports")
    monkeypatch.setattr(transport, "_registered", lambda: {"toy": toy})
    found = four_methods.by_halo("toy", {"y": 2, "x": 2})
    np.testing.assert_allclose(found, serial, 1e-11)
