"""The sizes of this host's caches and pages. They never change a result."""

from __future__ import annotations

import contextlib
import functools
from pathlib import Path
from typing import NamedTuple

_CPU = Path("/sys/devices/system/cpu/cpu0")
_HUGE_PAGES = Path("/sys/kernel/mm/transparent_hugepage/enabled")


class Caches(NamedTuple):
    """In bytes."""

    own: int
    """A core's second level."""
    share: int
    """What one core can count on in all, while its neighbours are busy too."""


@functools.cache
def host_caches() -> Caches:
    """As Linux describes them. Where it does not, they are those of a usual CPU."""
    own, share = 2**20, 2**23
    for folder in _CPU.glob("cache/index*"):
        with contextlib.suppress(OSError, ValueError, ZeroDivisionError):
            level, size, cpus = (
                (folder / name).read_text().strip() for name in ("level", "size", "shared_cpu_map")
            )
            kibibytes, sharers = int(size.removesuffix("K")), int(cpus.replace(",", ""), 16)
            if level == "2":
                own = kibibytes * 1024
            elif level == "3":
                # A virtual machine sees only its own cores, and two CPUs are often one core.
                share = kibibytes * 1024 // max(2, sharers.bit_count() // 2)
    return Caches(own, own + share)


@functools.cache
def has_huge_pages_on_request() -> bool:
    """Whether Linux gives huge pages to memory that asks for them, and to no other."""
    try:
        return "[madvise]" in _HUGE_PAGES.read_text()
    except OSError:
        return False
