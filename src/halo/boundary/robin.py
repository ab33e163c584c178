"""The condition that ties a field's slope across the wall to its value there."""

from __future__ import annotations

from typing import ClassVar

from ..errors import InputError
from ..kernel.graph import Node, constant
from ..validation import declaration
from .condition import Formula, GhostSite, WallText, WallValues


@declaration
class Robin(Formula):
    """a f + b df/dn = value on the wall, where n points out of the domain."""

    keyword: ClassVar[str] = "robin"

    a: WallText
    b: WallText
    value: WallText = "0"

    def ghost(self, values: WallValues, site: GhostSite) -> Node:
        a, b, value = values["a"], values["b"], values["value"]
        if site.wall_face is not None:
            return site.mirror + (value - a * site.wall_face) / b * site.distance
        # On centres, the value on the wall is the mean of the ghost and its mirror image.
        return (value - (a / 2 - b / site.distance) * site.mirror) / (a / 2 + b / site.distance)

    def check(self, values: WallValues, on_faces: bool) -> None:
        zero = constant(0)
        if values["b"] is zero and (on_faces or values["a"] is zero):
            raise InputError("with b = 0, this robin condition divides by zero", "Use dirichlet.")
