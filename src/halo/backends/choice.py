"""Picks a back end by name."""

from __future__ import annotations

import logging

from ..errors import InputError
from .backend import Backend, Unavailable
from .registry import BACKENDS, check_backend_name


def choose_backend(name: str, quiet: bool = False) -> Backend:
    """The back end to run with. Unless `quiet`, `auto` says why it passes over a quicker one."""
    import jax

    backend, obstacles = _first_usable(name, jax.default_backend(), tried=True)
    if obstacles and not quiet:
        message = "halo: using %s, which is slower: %s"
        logging.getLogger("halo").warning(message, backend.name, obstacles[0].cause)
    return backend


def planned_backend(name: str) -> Backend:
    """The back end that a run on this machine's CPUs would take, found without starting JAX."""
    if check_backend_name(name) != "auto":  # the run may well be on another machine
        return next(backend for backend in BACKENDS if backend.name == name)
    return _first_usable(name, "cpu", tried=False)[0]


def _first_usable(name: str, platform: str, tried: bool) -> tuple[Backend, list[Unavailable]]:
    """The first back end that `name` admits and that can run, and why those before it cannot."""
    check_backend_name(name)
    obstacles = []
    for backend in BACKENDS:
        if name not in ("auto", backend.name):
            continue
        if backend.platforms and platform not in backend.platforms:
            if name == "auto":
                continue
            raise InputError(
                f"the {name} back end runs on the {' or '.join(backend.platforms)}, "
                f"and JAX is using the {platform}",
                f"Use the xla back end, or set JAX_PLATFORMS={backend.platforms[0]}.",
            )
        try:
            backend.check_installed()
            if tried:
                backend.check_working()
        except Unavailable as obstacle:
            obstacles.append(obstacle)
        else:
            return backend, obstacles
    cause, remedy = obstacles[0].cause, obstacles[0].remedy
    raise InputError(f"the {name} back end is not available: {cause}", remedy)
