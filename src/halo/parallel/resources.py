"""The cores and memory that this process may use: the host's, within the limits of its cgroups."""

from __future__ import annotations

import contextlib
import importlib.util
import math
import os
import platform
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..errors import InputError

_PROCESS = Path("/proc/self")


def _own_cores() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return set(os.sched_getaffinity(0))
    return set(range(os.cpu_count() or 1))


def visible_cores() -> int:
    """How many cores this process may be scheduled on."""
    return len(_own_cores())


def usable_cores() -> int:
    """How many cores this process can keep busy. A quota of CPU time may allow fewer than all."""
    cores = visible_cores()
    for folder in _cgroups("cpu"):
        quota = _numbers(folder, "cpu.max")
        quota = quota or _numbers(folder, "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if quota:
            allowed, period = quota
            cores = min(cores, math.ceil(allowed / period))
    return cores


def may_have_accelerators() -> bool:
    """Whether JAX could find any. Asking it would start it."""
    return any(map(importlib.util.find_spec, ("jax_plugins", "libtpu")))


def asked_threads() -> int | None:
    """The number of threads that HALO_THREADS gives a process, or None if it leaves that open."""
    text = os.environ.get("HALO_THREADS", "").strip()
    if text in ("", "auto"):
        return None
    if not (text.isdecimal() and len(text) < 10 and int(text) > 0):
        raise InputError(
            f"HALO_THREADS is {text!r}", "Set it to auto, or to a whole number from 1 up."
        )
    return int(text)


def fair_threads(allgather: Callable[[Any], list[Any]]) -> int:
    """This process's share of its cores, which others of its job may have too. All must call."""
    asked, host, cores = asked_threads(), platform.node(), sum(1 << n for n in _own_cores())
    rivals = sum(where == host and bool(cores & used) for where, used in allgather((host, cores)))
    return asked or max(1, usable_cores() // rivals)


def memory_limits() -> dict[int | None, int]:
    """Each limit on this process's memory, in bytes.

    The host's own memory has the key None, and a cgroup's limit has the cgroup's inode. Processes
    of one host that have the same key therefore share that limit.
    """
    limits: dict[int | None, int] = {}
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits[None] = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for folder in _cgroups("memory"):
        if limit := _numbers(folder, "memory.max") or _numbers(folder, "memory.limit_in_bytes"):
            limits[folder.stat().st_ino] = limit[0]
    return limits


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of all that enclose it, in versions 1 and 2."""
    try:
        memberships = os.fsdecode((_PROCESS / "cgroup").read_bytes()).splitlines()
        mounts = os.fsdecode((_PROCESS / "mountinfo").read_bytes()).splitlines()
    except OSError:  # not Linux
        return
    paths = {}  # by the type of the file system that holds them
    for line in memberships:
        _, controllers, path = line.split(":", 2)
        if not controllers:
            paths["cgroup2"] = Path(path)
        elif controller in controllers.split(","):
            paths["cgroup"] = Path(path)
    for line in mounts:
        mount, _, file_system = line.partition(" - ")
        kind, *_, options = file_system.split()
        if kind not in paths or (kind == "cgroup" and controller not in options.split(",")):
            continue
        root, mount_point = mount.split()[3:5]  # a container mounts only a part of the tree
        if paths[kind].is_relative_to(root):
            own = paths[kind].relative_to(root)
            yield from (mount_point / each for each in (own, *own.parents))


def _numbers(folder: Path, *files: str) -> list[int]:
    """The numbers in these files. Empty if one is absent, or says that there is no limit."""
    try:
        words = [word for file in files for word in (folder / file).read_text().split()]
    except OSError:
        return []
    return list(map(int, words)) if all(map(str.isdecimal, words)) else []
