"""Time-stepping schemes, as coefficients."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Substep:
    """new = state + carry * (stage - state) + dt * sum(weight * slope)

    The slope "now" is the tendency at the fraction `at` of the step: of the state in the first
    substep, and of the stage after that. The last substep replaces the state, the others the stage.
    """

    at: float
    weights: dict[str, tuple[float, ...]]
    """For each slope, its weight in the run's first step, its second, ..., and all later ones."""
    carry: float = 0.0
    stores: dict[str, dict[str, float]] = field(default_factory=dict)
    """Slopes kept for later, each a weighted sum of slopes."""


@dataclass(frozen=True)
class Scheme:
    substeps: tuple[Substep, ...]
    history: tuple[str, ...] = ()
    """The slopes that one step hands to the next."""


def scheme_named(name: str, epsilon: float) -> Scheme:
    ahead, behind = 1.5 + epsilon, -(0.5 + epsilon)
    ab2 = Substep(0, {"now": (1, ahead), "last": (0, behind)}, stores={"last": {"now": 1}})
    ab3 = Substep(
        0,
        {"now": (1, ahead, 23 / 12), "last": (0, behind, -16 / 12), "older": (0, 0, 5 / 12)},
        stores={"last": {"now": 1}, "older": {"last": 1}},
    )
    # Shu and Osher's, as increments: in float32, 1/3 + 2/3 is not 1, and mass would drift.
    rk3 = (
        Substep(0, {"now": (1,)}),
        Substep(1, {"now": (1 / 4,)}, carry=1 / 4),
        Substep(1 / 2, {"now": (2 / 3,)}, carry=2 / 3),
    )
    rk4 = (
        Substep(0, {"now": (1 / 2,)}, stores={"total": {"now": 1}}),
        Substep(1 / 2, {"now": (1 / 2,)}, stores={"total": {"total": 1, "now": 2}}),
        Substep(1 / 2, {"now": (1,)}, stores={"total": {"total": 1, "now": 2}}),
        Substep(1, {"total": (1 / 6,), "now": (1 / 6,)}),
    )
    return {
        "euler": Scheme((Substep(0, {"now": (1,)}),)),
        "ab2": Scheme((ab2,), history=("last",)),
        "ab3": Scheme((ab3,), history=("last", "older")),
        "rk3": Scheme(rk3),
        "rk4": Scheme(rk4),
    }[name]
