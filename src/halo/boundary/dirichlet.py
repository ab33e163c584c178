"""The condition that gives a field's value on the wall."""

from __future__ import annotations

from typing import ClassVar

from ..kernel.graph import Node
from ..validation import declaration
from .condition import Formula, GhostSite, WallText, WallValues


@declaration
class Dirichlet(Formula):
    """The field equals `value` on the wall."""

    keyword: ClassVar[str] = "dirichlet"
    pinned_to: ClassVar[str] = "value"

    value: WallText = "0"

    def ghost(self, values: WallValues, site: GhostSite) -> Node:
        return values["value"] * 2 - site.mirror
