"""The condition that gives a field's slope across the wall."""

from __future__ import annotations

from typing import ClassVar

from ..kernel.graph import Node, constant
from ..validation import declaration
from .condition import Formula, GhostSite, WallText, WallValues


@declaration
class Neumann(Formula):
    """The field's derivative along the outward normal equals `value` on the wall."""

    keyword: ClassVar[str] = "neumann"

    value: WallText = "0"

    def ghost(self, values: WallValues, site: GhostSite) -> Node:
        if values["value"] is constant(0):  # the distance may vary along axes that the array lacks
            return site.mirror
        return site.mirror + values["value"] * site.distance


MIRROR, MIRROR_VALUES = Neumann(), {"value": constant(0)}
"""Stands in on a wall with no condition. No result reads those ghosts, but kernels do."""
