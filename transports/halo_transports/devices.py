"""Finds a JAX device for each block. On CPUs, JAX has only one unless it is asked for more."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from halo.errors import InputError
from halo.parallel.resources import may_have_accelerators, usable_cores, visible_cores

from .private import jax_has_started, new_cpu_devices

# Before JAX 0.12, un-awaited calls that queue up hold one thread of the CPU's pool for each device.
# Unless as many again are left to run the collectives, a Python loop over a jitted step deadlocks.
_NEEDS_THREADS = jax.__version_info__ < (0, 12)
_THREADS = "PJRT_NPROC"
_with_enough_threads: set[Any] = set()

_halo_chose_count = False
"""Whether halo started JAX with a number of CPU devices that the user had left open."""


def most_blocks() -> int:
    """How many blocks shard_map can run at once."""
    if not jax_has_started() and _count_is_open() and not may_have_accelerators():
        return usable_cores()  # asking JAX would start it, before the need is known
    devices = _jax_devices(1)
    if _halo_chose_count and devices[0].platform == "cpu":
        return usable_cores()
    return len(devices)


def devices_for(blocks: int) -> list[Any]:
    """One device for each block, shared out evenly among the processes."""
    devices, processes = _jax_devices(blocks), jax.process_count()
    if blocks < processes:
        raise InputError(
            f"each of the {processes} processes needs a block, and the split has {blocks}",
            f"Ask for {processes} blocks or more.",
        )
    if len(devices) < blocks and devices[0].platform == "cpu" and _count_is_open():
        devices = _extra_cpu_devices(max(blocks, usable_cores()))
    if len(devices) < blocks:
        raise InputError(
            f"shard_map needs a device for each of {blocks} blocks, and JAX has {len(devices)}",
            _remedy_for_too_few(blocks, devices[0].platform),
        )
    turns = [
        sum(d.process_index == e.process_index for e in devices[:n]) for n, d in enumerate(devices)
    ]
    return [devices[n] for n in sorted(np.argsort(turns, kind="stable")[:blocks])]


def thread_caveat(devices: Sequence[Any]) -> str | None:
    """A warning, if a Python loop over a jitted step can hang on these local devices."""
    if not _NEEDS_THREADS or len(devices) == 1 or devices[0].platform != "cpu":
        return None
    threads = int(os.environ.get(_THREADS) or visible_cores())
    if devices[0] in _with_enough_threads or threads >= 2 * len(devices):
        return None
    return (
        "JAX started with too few threads, so 32 un-awaited calls of a jitted step can hang. "
        f"Use lax.scan, or start Python again with {_THREADS}={2 * len(devices)}."
    )


def _remedy_for_too_few(blocks: int, platform: str) -> str:
    if jax.process_count() > 1:
        remedy = "Use fewer blocks."
    else:
        remedy = "Use fewer blocks, or the serial transport, which runs any split on one device."
    if platform == "cpu":
        each = -(-blocks // jax.process_count())
        remedy += f" Or start Python again with jax_num_cpu_devices set to {each}."
    return remedy


def _jax_devices(blocks: int) -> list[Any]:
    """JAX's devices. If it has yet to start, it is first given a CPU device for each block."""
    global _halo_chose_count
    if jax_has_started():
        return jax.devices()
    _halo_chose_count = _count_is_open()
    if _halo_chose_count and blocks == 1:
        return jax.devices()
    count = _configured_count()
    if count < (1 if jax.distributed.is_initialized() else blocks):
        count = max(blocks, usable_cores())
        jax.config.update("jax_num_cpu_devices", count)
    return _start_with_threads(jax.devices, count)


@functools.cache
def _extra_cpu_devices(count: int) -> list[Any]:
    return _start_with_threads(functools.partial(new_cpu_devices, count), count)


def _start_with_threads(start: Callable[[], list[Any]], count: int) -> list[Any]:
    """Make `count` CPU devices with two threads each, unless the user has set the threads."""
    if not _NEEDS_THREADS or _THREADS in os.environ or 2 * count <= visible_cores():
        return start()
    os.environ[_THREADS] = str(2 * count)
    try:
        devices = start()
    finally:
        del os.environ[_THREADS]
    _with_enough_threads.update(devices)
    return devices


def _configured_count() -> int:
    """The number of CPU devices that JAX is set to make, or 0."""
    flag = re.search(r"host_platform_device_count=(\d+)", os.environ.get("XLA_FLAGS", ""))
    return max(jax.config.values["jax_num_cpu_devices"], int(flag[1]) if flag else 0)


def _count_is_open() -> bool:
    """Whether the number of CPU devices is halo's to choose."""
    return _halo_chose_count or not (_configured_count() or jax.distributed.is_initialized())
