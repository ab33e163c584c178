"""A Taylor test, for functions of pytrees."""

import jax
import numpy as np


def assert_passes_taylor_test(function, point, size=1e-3, seed=0):
    """What the gradient leaves falls as the square of the step, and forward mode agrees with it."""
    random = np.random.default_rng(seed)
    point = jax.tree.map(lambda each: np.asarray(each, np.float64), point)
    direction = jax.tree.map(lambda each: np.asarray(random.normal(size=each.shape)), point)
    value, gradient = jax.jit(jax.value_and_grad(function))(point)
    pairs = zip(jax.tree.leaves(gradient), jax.tree.leaves(direction), strict=True)
    slope = sum(float(np.vdot(*pair)) for pair in pairs)
    assert all(np.any(each) for each in jax.tree.leaves(gradient))

    along = jax.jit(lambda at: jax.jvp(function, (at,), (direction,)))
    assert np.isclose(along(point)[1], slope, rtol=1e-9, atol=0)
    steps = size / 2 ** np.arange(3)
    moved = [jax.tree.map(lambda x, d, h=h: np.asarray(x + h * d), point, direction) for h in steps]
    left = abs(np.array([along(each)[0] for each in moved]) - value - steps * slope)
    np.testing.assert_allclose(left[:-1] / left[1:], 4, rtol=0.1)
