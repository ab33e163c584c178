"""What a whole run is given: a program that is ready to step on its blocks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ..model import Model
from ..parallel.blocks import Blocks
from ..stepping.state import State
from ..stepping.stepper import Stepper
from .feed import Feed


@dataclass(frozen=True, eq=False)
class Setup:
    model: Model
    blocks: Blocks
    stepper: Stepper
    feed: Feed
    initial_state: Callable[[], State]
    description: str
    """The back end, the transport and the split, as the progress lines show them."""
    given_step: int | None = None
    """That of the initial state, if the user has given one."""
