"""Time-stepping schemes, as tables of coefficients."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import cast

from ..kernel.graph import Node

NOW = "now"
"""The name of the slope that a stage computes. A scheme names those that it stores."""

Weight = float | Node
Weights = Mapping[str, tuple[Weight, ...]]


@dataclass(frozen=True)
class StageCoefficients:
    """new = state + carry * (estimate - state) + dt * sum(weight * slope)

    The first stage takes the tendency of the state, and each later one that of the estimate.
    The last stage replaces the state, and the others replace the estimate.
    """

    at: float
    """The fraction of the step at which the tendency is taken."""
    weights: Weights
    """For each slope, its weight in the run's first step, its second, ..., and all later ones."""
    carry: float = 0.0
    stores: dict[str, dict[str, float]] = field(default_factory=dict)
    """The slopes that it keeps for later, each a weighted sum of slopes."""
    extrapolation: Callable[[Node, Node], Weights] | None = None
    """Gives the weights of a multistep method, from the lengths of the two steps before."""

    @property
    def slopes(self) -> set[str]:
        """The names of those that it reads."""
        return set(self.weights).union(*self.stores.values())

    def uneven_weights(self, last: Node, older: Node) -> Weights:
        """The weights after two steps that were so many times as long as this one."""
        return self.extrapolation(last, older) if self.extrapolation else self.weights


@dataclass(frozen=True)
class Scheme:
    stages: tuple[StageCoefficients, ...]
    history: tuple[str, ...] = ()
    """The slopes that one step hands to the next."""

    def weight(self, number: int) -> float:
        """The total weight that a stage gives to tendencies, as a share of the step."""
        totals = dict.fromkeys((NOW, *self.history), 1.0)
        for stage in self.stages[:number]:
            totals |= {
                name: sum(totals[slope] * weight for slope, weight in weights.items())
                for name, weights in stage.stores.items()
            }
        weights = self.stages[number].weights.items()
        return sum(totals[slope] * cast(float, by_step[0]) for slope, by_step in weights)


def _uneven_ab2(epsilon: float, last: Node, _: Node) -> Weights:
    behind = (0.5 + epsilon) / last
    return {NOW: (1, 1 + behind), "last": (0, -behind)}


def _uneven_ab3(epsilon: float, last: Node, older: Node) -> Weights:
    """The mean over the step of the parabola through the three slopes."""
    first, both = _uneven_ab2(epsilon, last, older), last + older
    of_last = -(1 / 3 + both / 2) / (last * older)
    of_older = (1 / 3 + last / 2) / (both * older)
    return {
        NOW: (*first[NOW], 1 - of_last - of_older),
        "last": (*first["last"], of_last),
        "older": (0, 0, of_older),
    }


def scheme_named(name: str, epsilon: float) -> Scheme:
    stage = StageCoefficients
    ahead, behind = 1.5 + epsilon, -(0.5 + epsilon)
    ab2 = stage(
        0,
        {NOW: (1, ahead), "last": (0, behind)},
        stores={"last": {NOW: 1}},
        extrapolation=partial(_uneven_ab2, epsilon),
    )
    ab3 = stage(
        0,
        {NOW: (1, ahead, 23 / 12), "last": (0, behind, -16 / 12), "older": (0, 0, 5 / 12)},
        stores={"last": {NOW: 1}, "older": {"last": 1}},
        extrapolation=partial(_uneven_ab3, epsilon),
    )
    # Shu and Osher's, as increments: in float32, 1/3 + 2/3 is not 1, and mass would drift.
    rk3 = (
        stage(0, {NOW: (1,)}),
        stage(1, {NOW: (1 / 4,)}, carry=1 / 4),
        stage(1 / 2, {NOW: (2 / 3,)}, carry=2 / 3),
    )
    rk4 = (
        stage(0, {NOW: (1 / 2,)}, stores={"total": {NOW: 1}}),
        stage(1 / 2, {NOW: (1 / 2,)}, stores={"total": {"total": 1, NOW: 2}}),
        stage(1 / 2, {NOW: (1,)}, stores={"total": {"total": 1, NOW: 2}}),
        stage(1, {"total": (1 / 6,), NOW: (1 / 6,)}),
    )
    return {
        "euler": Scheme((stage(0, {NOW: (1,)}),)),
        "ab2": Scheme((ab2,), history=("last",)),
        "ab3": Scheme((ab3,), history=("last", "older")),
        "rk3": Scheme(rk3),
        "rk4": Scheme(rk4),
    }[name]
