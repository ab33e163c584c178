"""The two conditions for a velocity, which stand for others according to its location."""

from __future__ import annotations

from typing import ClassVar

from ..validation import declaration
from .condition import Condition, Formula
from .dirichlet import Dirichlet
from .neumann import Neumann


@declaration
class FreeSlip(Condition):
    """No flow through the wall, and no stress along it."""

    keyword: ClassVar[str] = "free_slip"

    def formula(self, on_faces: bool) -> Formula:
        return Dirichlet() if on_faces else Neumann()


@declaration
class NoSlip(Condition):
    """No flow through the wall, or along it."""

    keyword: ClassVar[str] = "no_slip"

    def formula(self, on_faces: bool) -> Formula:
        return Dirichlet()
