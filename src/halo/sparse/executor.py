"""Runs an index plan on one block, inside a mapped function."""

from __future__ import annotations

import itertools

import jax.numpy as jnp
from jax import Array

from ..parallel.transport import Transport
from .plan import IndexPlan


def execute(plan: IndexPlan, transport: Transport, picks: Array, block: Array) -> Array:
    """The buffer of what this block reads. `picks` is its row of `plan.picks`.

    JAX's transpose of this is the assembly: it sends each message back, and adds it to the
    owner's entries.
    """
    ends = itertools.accumulate((each.elements for each in plan.rounds), initial=plan.copied)
    indices = jnp.split(picks, list(ends)[:-1])
    copied, *messages = (take(block, each) for each in indices)
    received = (
        transport.permute(message.ravel(), each.sources).reshape(message.shape)
        for message, each in zip(messages, plan.rounds, strict=True)
    )
    return jnp.concatenate([copied, *received], axis=-1)


def take(array: Array, indices: Array) -> Array:
    """Index the last dimension. The index NOWHERE gives zero."""
    return array.at[..., indices].get(mode="fill", fill_value=0, wrap_negative_indices=False)
