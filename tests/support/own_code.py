"""An exchange as users write one, and how to read what `check_step` and `check_exchange` raise."""

import jax.numpy as jnp
import pytest
from jax import lax


def failure(check, *arguments, **options):
    with pytest.raises(AssertionError) as raised:
        check(*arguments, **options)
    return str(raised.value)


def repeated(message, **names):
    """The failure of the code at the end of a message, and its case."""
    return failure(exec, message.partition("To repeat it:")[2], names), names["case"]


def by_ppermute(domain, axis, strip, by):
    count = domain.blocks[axis]
    over = domain.layout("c").mesh_axes[list(domain.grid).index(axis)]
    return lax.ppermute(strip, over, [(n, (n + by) % count) for n in range(count)])


def ppermute_pad(domain, state, *, send=by_ppermute, by=1, corners=True, wall=-1, even=False):
    """For a field c with Dirichlet(1) in the south, Neumann(0) in the north, and a periodic x."""
    c, layout = state["c"], domain.layout("c")
    for number, axis in enumerate(domain.grid):
        width = layout.width[number][0]
        source = jnp.moveaxis(c if corners else state["c"], number, 0)
        size = len(source) - 2 * width if even else layout.size[number]
        first, last = source[width : 2 * width], lax.dynamic_slice_in_dim(source, size, width)
        low, high = last, first
        if domain.blocks[axis] > 1:
            low, high = send(domain, axis, last, by), send(domain, axis, first, -by)
        if axis == "y":
            offset = layout.offset[number]
            low = jnp.where(offset == 0, 2 + wall * first[::-1], low)
            high = jnp.where(offset == layout.offsets[number][-1], last[::-1], high)
        layers = jnp.moveaxis(c, number, 0).at[:width].set(low)
        c = jnp.moveaxis(lax.dynamic_update_slice_in_dim(layers, high, width + size, 0), 0, number)
    return {"c": c}
