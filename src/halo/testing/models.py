"""The properties for a model: on its fields and conditions, and on its own step."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..boundary.condition import Keep, expressions_of
from ..declare.field import Field
from ..declare.names import built_in_names
from ..errors import InputError
from ..exchange.plan import NarrowBlockError
from ..language.syntax import parse
from ..model import Model, program_of
from ..parallel.decomposition import decompose
from ..schedule.split import transport_for
from ..simulation.simulation import Simulation
from .case import Case
from .properties import Property
from .reference import SIDES, rule_on
from .runner import check
from .strategies import block_totals
from .trial import round_off

STEP_EXAMPLES = 2
_STEPS = 3  # enough for a scheme with history to have started
_STAND_IN = 0.75


def check_model(
    model: Model,
    *,
    transport: str | None = None,
    examples: int = 10,
    seed: int = 0,
    on_case: Callable[[Case], None] | None = None,
) -> int:
    """As `check` on the model's fields, and then `steps_agree` on two splits."""
    like = case_for(model, transport_for(model, transport))
    passed = check(like, examples=examples, seed=seed, on_case=on_case)
    return passed + check(
        like,
        examples=min(examples, STEP_EXAMPLES),
        seed=seed,
        properties=[steps_agree(model)],
        min_blocks=min(2, block_totals(like.transport)[-1]),
        shrinks=8,  # each compiles the model twice
        on_case=on_case,
    )


def case_for(model: Model, transport: str) -> Case:
    """The model's fields in a domain. A number stands in for data that a boundary value reads."""
    values = {**model.parameters, "dt": model.time.dt}
    parameters: dict[str, float] = {}

    def standing_alone(text: str) -> str:
        source = re.sub(r"\bnoise *\([^()]*\)", repr(_STAND_IN), parse(text).source)
        terms = sorted((t for t in parse(source).walk() if t.is_name), key=lambda t: t.span)
        for term in reversed(terms):
            if definition := model.define.get(term.name):
                inlined = standing_alone(
                    definition if isinstance(definition, str) else definition.expression
                )
                source = f"{source[: term.span[0]]}({inlined}){source[term.span[1] :]}"
            elif term.name == "dt" or term.name not in built_in_names(model.grid):
                parameters[term.name] = values.get(term.name, _STAND_IN)
        return source

    def condition(field: Field, axis: str, side: int) -> Any:
        rule = rule_on(field, axis, side) or Keep()  # no stencil reads a side that has none
        texts = {role: standing_alone(text) for role, text in expressions_of(rule).items()}
        return replace(rule, **texts)

    fields = {
        name: Field(
            at=field.at,
            boundary={
                axis: {word: condition(field, axis, side) for side, word in enumerate(SIDES)}
                for axis, line in model.grid.items()
                if not line.periodic
            },
        )
        for name, field in model.fields.items()
    }
    return Case(
        model.grid,
        fields,
        dict(zip(model.grid, program_of(model).reach, strict=True)),
        transport=transport,
        dtypes={} if model.dtype == "float32" else dict.fromkeys(fields, model.dtype),
        t=model.time.start,
        parameters=parameters,
    )


def steps_agree(model: Model) -> Property:
    """A property: a few steps of the model on a case's grid and split equal those on one block."""

    def agree(case: Case) -> None:
        assert isinstance(case.transport, str)
        try:
            sized = replace(model, grid=case.grid)
            single = Simulation(sized, transport="serial", blocks=1)
            start = single.gather(single.initial_state())
        except InputError:  # its data fits only its own grid
            sized, single = model, Simulation(model, transport="serial", blocks=1)
            start = single.gather(single.initial_state())
        try:
            decompose(sized.grid, case.blocks, program_of(sized).narrowest_blocks)
        except InputError as error:
            raise NarrowBlockError(error.cause, error.remedy) from None
        split = Simulation(sized, transport=case.transport, blocks=case.blocks)

        # Roughened, since a misplaced ghost would not show in a uniform field.
        noise = np.random.default_rng(case.seed).uniform
        rough = {n: a + noise(0, 0.01, a.shape) * (abs(a).max() or 1) for n, a in start.items()}
        expected, actual = (
            each.gather(each.advance(each.initial_state(rough), _STEPS)) for each in (single, split)
        )
        for name, wanted in expected.items():
            scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            tolerance = round_off(wanted.dtype) * scale
            wrong = ~np.isclose(actual[name], wanted, rtol=0, atol=tolerance, equal_nan=True)
            if wrong.any():
                first = tuple(np.argwhere(wrong)[0].tolist())
                raise AssertionError(
                    f"after {_STEPS} steps, {name}{list(first)} is {actual[name][first]}, "
                    f"and on one block {wanted[first]}"
                )

    agree.__name__ = "steps_agree(model)"
    return agree
