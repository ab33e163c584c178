"""Arithmetic on vectors, rounded in the same way on any split."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from ...jax_support.identity import rounded
from ..matrix import Matrix, Vector

Tree = TypeVar("Tree")


def times(factor: ArrayLike, vectors: Tree) -> Tree:
    return jax.tree.map(lambda x: rounded(factor * x), vectors)


def plus(vectors: Tree, factor: ArrayLike, others: Tree) -> Tree:
    """vectors + factor * others"""
    return jax.tree.map(jnp.add, vectors, times(factor, others))


def scaled(factors: Iterable[ArrayLike], vector: Vector) -> Vector:
    """Each unknown's array times a factor of its own."""
    return tuple(times(*each) for each in zip(factors, vector, strict=True))


def chosen(condition: Array, vectors: Tree, others: Tree) -> Tree:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), vectors, others)


def zeros_like(vectors: Tree) -> Tree:
    return jax.tree.map(jnp.zeros_like, vectors)


def added(terms: Iterable[Any]) -> Any:
    return functools.reduce(operator.add, terms)


def only_active(matrix: Matrix, vector: Vector) -> Vector:
    return tuple(jnp.where(active, x, 0) for active, x in zip(matrix.active, vector, strict=True))


def multiply(matrix: Matrix, vector: Vector, adjoint: bool) -> Vector:
    """The product with a matrix, or with its transpose under the product weighed by volume."""
    if not adjoint:
        return matrix.multiply(vector)
    (product,) = jax.linear_transpose(matrix.multiply, vector)(scaled(matrix.volumes, vector))
    return only_active(matrix, tuple(map(jnp.divide, product, matrix.volumes)))
