"""Every row of the table of primitives: its value, its C and its derivatives."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from support.numpy_stencils import weno_z

import halo
from halo.backends.functions import guarded_functions
from halo.backends.registry import BACKENDS
from halo.kernel.graph import Quantity, apply, read
from halo.kernel.primitives import PRIMITIVES
from halo.kernel.sweep import Kernel

POINTS = 19  # whole vectors and a remainder
# The operands differ everywhere, so that no difference straddles a kink or a jump.
OPERANDS = {
    "a": np.linspace(0.21, 0.93, POINTS),
    "b": np.linspace(1.4, -1.5, POINTS),
    "c": np.linspace(-0.7, 0.9, POINTS),
    "d": np.linspace(0.8, 0.1, POINTS),
}
NOT_IN_NUMPY = {
    "clip": lambda a, b, c: np.minimum(np.maximum(a, b), c),
    "weno_z3": lambda a, b: weno_z([-a, 0 * a, b]),
    "weno_z5": lambda a, b, c, d: weno_z([-a - b, -b, 0 * a, c, c + d]),
    "erf": scipy.special.erf,
    "fma": lambda a, b, c: a * b + c,
    "rounded": lambda a: a,
    "where": lambda a, b, c: np.where(a, b, c),
}
SMOOTH = [name for name, row in PRIMITIVES.items() if row.partials]


def expected(name, operands):
    function = NOT_IN_NUMPY.get(name) or getattr(np, name)
    count = getattr(function, "nin", None) or len(inspect.signature(function).parameters)
    return function(*list(operands.values())[:count]).astype(float), count


def node_of(name):
    count = expected(name, OPERANDS)[1]
    return apply(name, *(read(Quantity(each, frozenset({0}))) for each in list(OPERANDS)[:count]))


def in_one_kernel(backend, names):
    kernel = Kernel(tuple((name, node_of(name)) for name in names), (POINTS,), (0,), (POINTS,))
    return lambda given: backend.run(kernel, given | dict.fromkeys(names, jnp.zeros(POINTS)))


def by_differences(name, operand):
    ahead, behind = (
        expected(name, OPERANDS | {operand: OPERANDS[operand] + step})[0] for step in (1e-6, -1e-6)
    )
    return (ahead - behind) / 2e-6


@pytest.mark.parametrize("backend", BACKENDS, ids=lambda backend: backend.name)
def test_each_has_the_value_that_numpy_gives(backend):
    results = jax.jit(in_one_kernel(backend, list(PRIMITIVES)))(OPERANDS)
    for name, result in results.items():
        np.testing.assert_allclose(result, expected(name, OPERANDS)[0], 1e-14, 1e-15, err_msg=name)


@pytest.mark.parametrize("backend", BACKENDS, ids=lambda backend: backend.name)
def test_each_derivative_in_a_kernel_agrees_with_differences(backend):
    names = [*SMOOTH, "where"]
    run, still = in_one_kernel(backend, names), dict.fromkeys(OPERANDS, np.zeros(POINTS))
    tangent = jax.jit(lambda direction: jax.jvp(run, [OPERANDS], [direction])[1])
    adjoint = jax.jit(lambda seeds: jax.vjp(run, OPERANDS)[1](seeds)[0])
    for name in names:
        backwards = adjoint(dict.fromkeys(names, np.zeros(POINTS)) | {name: np.ones(POINTS)})
        for operand in OPERANDS:
            forwards = tangent(still | {operand: np.ones(POINTS)})[name]
            for found in (forwards, backwards[operand]):
                wanted = by_differences(name, operand)
                np.testing.assert_allclose(
                    found, wanted, 1e-7, 1e-8, err_msg=f"{name} by {operand}"
                )


@pytest.mark.parametrize("name", SMOOTH)
def test_each_derivative_on_a_wall_agrees_with_differences(name):
    count = expected(name, OPERANDS)[1]
    gappy = (read(Quantity(each, may_be_missing=True)) for each in list(OPERANDS)[:count])
    node = apply(name, *gappy)
    function = guarded_functions()(node)
    slopes = jax.jit(jax.grad(lambda given: function(*list(given.values())[:count]).sum()))
    for operand, found in slopes(OPERANDS).items():
        np.testing.assert_allclose(found, by_differences(name, operand), 1e-7, 1e-8)


def test_each_function_of_the_table_is_in_the_language_and_in_ops():
    for row in PRIMITIVES.values():
        if row.function:
            operands = [0.5, 0.25, 2][: expected(row.name, OPERANDS)[1]]
            text = getattr(halo.ops, row.function)(*operands)
            grid, time = {"x": {"cells": 1, "extent": [0, 1]}}, {"dt": 1, "steps": 0}
            model = halo.Model(grid, {"f": {"initial": text}}, time)
            assert model.fields["f"].initial.startswith(f"{row.function}(0.5")
