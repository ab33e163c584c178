"""Everything that the transports take from the private parts of JAX and mpi4jax.

A new version of either may move these names. pyproject.toml admits the versions that have them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
from jax._src.effects import remat_allowed_effects
from jax._src.xla_bridge import backends_are_initialized
from jax.extend.core import Primitive
from jax.interpreters import batching, partial_eval
from jaxlib.xla_client import make_cpu_client


def jax_has_started() -> bool:
    """Whether JAX has made its devices. From then on, their number is fixed."""
    return backends_are_initialized()


def new_cpu_devices(count: int) -> list[Any]:
    """CPU devices besides those of `jax.devices()`. JAX copies arrays to them as to a GPU."""
    asynchronous = jax.config.values["jax_cpu_enable_async_dispatch"]
    client: Any = make_cpu_client(asynchronous=asynchronous, num_devices=count)
    return client.devices()


def message_effect() -> Any:
    """The effect by which mpi4jax keeps messages in order, now allowed inside jax.checkpoint."""
    from mpi4jax._src.utils import ordered_effect  # only the MPI transport needs mpi4jax

    remat_allowed_effects.add_type(type(ordered_effect))
    return ordered_effect


def set_checkpoint_rule(primitive: Primitive, rule: Callable[..., Any]) -> None:
    """Tell jax.checkpoint whether to keep a primitive's result, or to compute it again."""
    partial_eval.partial_eval_jaxpr_custom_rules[primitive] = rule


def set_collective_batching_rule(primitive: Primitive, rule: Callable[..., Any]) -> None:
    """A rule for vmap that is told the axis's name, and is called even for unbatched operands."""
    batching.fancy_primitive_batchers[primitive] = rule
