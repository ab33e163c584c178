"""Property tests of a user's own step, and of their own exchange."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp

from ..domain.domain import Domain
from ..errors import InputError, suggest, under
from ..grid.grid import axis_index
from ..parallel.transport import Transport
from ..validation import Count, Number, Steps, validate
from .case import Case
from .exchange_faults import ExchangeJudge
from .reference import width_pairs
from .step_faults import StepJudge
from .strategies import as_case
from .user_trial import Fault, TracingError, UserFunction, traced
from .variants import Variants, blocks_of, cells_of, possible_totals

_FIXED_SHAPE = "a fixed shape or split"


def check_step(
    domain: Domain | Case,
    step: UserFunction,
    *,
    examples: int = 8,
    seed: int = 0,
    values: Mapping[str, tuple[float, float]] | None = None,
    dtypes: Mapping[str, Any] | None = None,
    transport: str | type[Transport] | None = None,
    resize: bool = True,
    resplit: bool = True,
    uneven: bool = True,
    whole: Collection[str] = (),
) -> int:
    """Test `step(domain, state) -> state` on domains like this one, and return how many it passed.

    The step must read only the ghosts that it has fresh, and give the same on any split. A failure
    raises AssertionError, with the mistake's name and a small `Case`. Given a case, only that runs.

    `values` holds the range of each field's random values. `resize`, `resplit` and `uneven` say
    what may be drawn, and the axes in `whole` are never split.
    """
    _require_arguments(domain, step, "check_step(domain, step)")
    like = _like(domain, seed, dtypes, transport)
    with under("values"):
        ranges = validate(dict[str, tuple[Number, Number]], _by_field(like, values))
    variants = _variants(like, resize, resplit, uneven, whole)
    call = f"check_step(case, {_name_of(step, 'step')}{f', values={ranges}' if ranges else ''}"
    return _Check(domain, step, variants, StepJudge(step, variants, ranges), call).run(examples)


def check_exchange(
    pad: UserFunction,
    like: Domain | Case,
    *,
    examples: int = 8,
    seed: int = 0,
    dtypes: Mapping[str, Any] | None = None,
    transport: str | type[Transport] | None = None,
    resize: bool = True,
    resplit: bool = True,
    uneven: bool = True,
    whole: Collection[str] = (),
) -> int:
    """Test that `pad(domain, state) -> state` fills the ghosts that `like` declares.

    It may leave the slack, and put anything beyond a wall with `Keep`. The rest is as `check_step`.
    """
    _require_arguments(like, pad, "check_exchange(pad, like=domain)")
    case = _like(like, seed, dtypes, transport)
    traced(Domain.exchange, _domain_of(like), case)  # each wall needs its condition and its values
    variants = _variants(case, resize, resplit, uneven, whole)
    call = f"check_exchange({_name_of(pad, 'pad')}, like=case"
    return _Check(like, pad, variants, ExchangeJudge(pad, variants), call).run(examples)


class _Check:
    def __init__(
        self,
        given: Domain | Case,
        function: UserFunction,
        variants: Variants,
        judge: StepJudge | ExchangeJudge,
        call: str,
    ) -> None:
        self._given, self._function, self._variants = given, function, variants
        self._judge, self._call = judge, call

    def run(self, examples: int) -> int:
        with under("examples"):
            examples = validate(Count, examples)
        like, passed = self._variants.like, 0
        is_one_case = isinstance(self._given, Case)
        if not is_one_case:  # a function that fails on its own domain shows its own traceback
            traced(self._function, _domain_of(self._given), like)
        for case in [like] if is_one_case else itertools.islice(self._variants.drawn(), examples):
            if fault := self._fault(case):
                if not is_one_case:
                    case, fault = self._shrunk(case, fault)
                raise AssertionError(self._report(case, fault))
            passed += 1
        if not passed:
            raise InputError(
                "no size and split fits both the transport's number of blocks and these arguments",
                "Allow more of them, with resize, resplit, uneven or whole.",
            )
        return passed

    def _fault(self, case: Case) -> Fault | None:
        try:
            return self._judge.fault(case)
        except TracingError as error:
            if case.transport == "serial" and "unbound axis name" in str(error):
                raise InputError(
                    "the function calls JAX's own collectives, so only shard_map can run it, "
                    "and a check needs several devices for that",
                    "Set JAX_NUM_CPU_DEVICES=4 before JAX starts, and use that transport.",
                ) from None
            return Fault(
                _FIXED_SHAPE,
                f"At another size or split, the function raises {error}",
                "Use the domain that it is passed, and take shapes from domain.layout(name). Make "
                "an array such as the depth one more field. If it suits only its own size or "
                "split, pass resize=False, resplit=False or both.",
            )

    def _shrunk(self, case: Case, fault: Fault) -> tuple[Case, Fault]:
        if fault.name == _FIXED_SHAPE:
            self._refuse_fixed_size(case, fault)
            return case, fault
        faults = {case: fault}

        def fails_alike(simpler: Case) -> bool:
            try:
                found = self._fault(simpler)
            except InputError:  # it has too few points for any to be finite
                return False
            faults[simpler] = found or fault
            return found is not None and found.name == fault.name

        case = self._variants.shrunk(case, fails_alike)
        return case, faults[case]

    def _refuse_fixed_size(self, case: Case, fault: Fault) -> None:
        """To suit only one size is no mistake, so long as any split will do."""
        own_size = self._variants.case(cells_of(self._variants.like), blocks_of(case))
        if not own_size or cells_of(own_size) == cells_of(case):
            return
        found = self._fault(own_size)
        if not found or found.name != _FIXED_SHAPE:
            raise InputError(
                f"the function works only at its domain's own size. {fault.evidence}",
                "Pass resize=False, or take sizes from the domain that the function is passed.",
            )

    def _report(self, case: Case, fault: Fault) -> str:
        if fault.name != _FIXED_SHAPE:
            try:
                fault = self._judge.explained(case, fault)
            except TracingError:
                fault = fault._replace(remedy="It raises an exception on larger blocks.")
        variants = self._variants
        limits = [f"{n}=False" for n in ("resize", "resplit", "uneven") if not getattr(variants, n)]
        limits += [f"whole={list(variants.whole)}"] if variants.whole else []
        return (
            f"{fault.name}: {fault.evidence}\n{fault.remedy}\n\nTo repeat it:\n\n"
            f"import halo.testing\ncase = {case!r}\n"
            f"halo.testing.{', '.join([self._call, *limits])})"
        )


def _require_arguments(domain: Any, function: Any, usage: str) -> None:
    if not isinstance(domain, Domain | Case):
        raise InputError(f"expected a halo.Domain, not {type(domain).__name__}", f"Call {usage}.")
    if not callable(function):
        raise InputError(f"expected a function, not {type(function).__name__}", f"Call {usage}.")


def _domain_of(given: Domain | Case) -> Domain:
    return given if isinstance(given, Domain) else given.domain()


def _name_of(function: UserFunction, otherwise: str) -> str:
    name = getattr(function, "__name__", "")
    return name if name.isidentifier() else otherwise


def _by_field(case: Case, given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"got {given!r}", "Give a dict, by the names of the fields.")
    for name in given or ():
        if name not in case.fields:
            raise InputError(f"the domain has no field '{name}'", suggest(str(name), case.fields))
    return dict(given or {})


def _like(
    given: Domain | Case, seed: int, dtypes: Any, transport: str | type[Transport] | None
) -> Case:
    """The case that the others vary. Its fields have JAX's default float, unless told otherwise."""
    case = as_case(given)
    with under("dtypes"):
        stated = {name: jnp.dtype(kind).name for name, kind in _by_field(case, dtypes).items()}
    if isinstance(given, Case):
        return replace(
            case, dtypes={**case.dtypes, **stated}, transport=transport or case.transport
        )
    kinds = dict.fromkeys(case.fields, jax.dtypes.canonicalize_dtype(float).name) | stated
    mesh_axes = dict(zip(given.grid, given._mesh_axes, strict=True)) if given._on_mesh else {}
    with under("seed"):
        case = replace(
            case,
            transport=transport or case.transport,
            blocks={axis: count for axis, count in given.blocks.items() if count > 1},
            dtypes={name: kind for name, kind in kinds.items() if kind != "float32"},
            seed=validate(Steps, seed),
            mesh_axes={axis: over for axis, over in mesh_axes.items() if over and not transport},
        )
    if possible_totals(case)[-1] == 1 and not transport:  # one device or rank can show no split
        return replace(case, transport="serial", mesh_axes={})
    return case


def _variants(
    like: Case, resize: bool, resplit: bool, uneven: bool, whole: Collection[str]
) -> Variants:
    whole = [whole] if isinstance(whole, str) else whole
    with under("whole"):
        for axis in whole:
            axis_index(like.grid, axis)
    kept = set(whole) | (set(like.grid) - set(like.mesh_axes) if like.mesh_axes else set())
    if like.blocks:  # an axis that has neither ghosts nor cuts holds whole columns
        widths = width_pairs(like.grid, like.width)
        kept |= {axis for axis in like.grid if axis not in like.blocks and not any(widths[axis])}
    # An array along a wall fits only the grid that it was made for.
    has_arrays = any(jnp.ndim(jnp.asarray(value)) for value in like.parameters.values())
    return Variants(like, resize and not has_arrays, resplit, uneven, sorted(kept))
