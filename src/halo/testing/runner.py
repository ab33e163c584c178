"""Tries the properties on drawn cases, and shrinks the first that fails.

With several processes, only the first runs Hypothesis, and it sends each case to the others. Its
choices depend on the clock and on what is imported, so even one seed could part two ranks' ways.
"""

from __future__ import annotations

import contextlib
import io
import pickle
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity

from ..domain.domain import Domain
from ..errors import InputError, under
from ..exchange.plan import NarrowBlockError
from ..parallel.transport import Transport, transport_class
from ..validation import Count, validate
from .case import Case
from .properties import PROPERTIES, Property
from .strategies import as_case, block_totals, cases

_TOO_NARROW = "too narrow"
_MOST_SKIPPED = 6


@dataclass
class _Failure:
    case: Any
    property: int
    message: str


class _Falsified(Exception):
    pass


class _Finished(BaseException):
    """Ends the search at once. Hypothesis would take an Exception for a failure."""


def check(
    like: Domain | Case | None = None,
    *,
    transport: str | type[Transport] | None = None,
    examples: int = 10,
    seed: int = 0,
    properties: Sequence[Property] = PROPERTIES,
    dtypes: Collection[str] | None = None,
    min_blocks: int = 1,
    curved: bool = False,
    shrinks: int = 100,
    on_case: Callable[[Case], None] | None = None,
) -> int:
    """Try the properties on `examples` different cases from `cases(like)`, and return how many ran.

    A failure raises AssertionError on every process. It shows the simplest failing case that
    `shrinks` further tries found. `on_case` is told of each case that passes.
    """
    if not isinstance(like, Domain | Case | None):
        remedy = "Pass a halo.Domain or a Case. For a model, call check_model."
        raise InputError(f"cannot check a {type(like).__name__}", remedy)
    transport = transport or ("serial" if like is None else as_case(like).transport)
    strategy = cases(like, transport=transport, dtypes=dtypes, min_blocks=min_blocks, curved=curved)
    return search(
        strategy,
        transport,
        properties,
        examples=examples,
        seed=seed,
        shrinks=shrinks,
        on_case=on_case,
        like=like,
    )


def search(
    strategy: Any,
    transport: str | type[Transport],
    properties: Sequence[Callable[[Any], None]],
    *,
    examples: int,
    seed: int,
    shrinks: int = 100,
    on_case: Callable[[Any], None] | None = None,
    like: Any = None,
) -> int:
    """Do what `check` does, for any kind of case that has `variety` and prints as Python."""
    with under("examples"):
        examples = validate(Count, examples)
    kind = transport_class(transport)
    team = _Team(kind({"x": block_totals(transport)[0]}), properties, [transport, like])
    if team.leads:
        leader = _Search(team, examples, shrinks, on_case)
        try:
            leader.run(strategy, seed)
            outcome = leader.report()
        except Exception as error:  # the others must hear of it too
            outcome = error
        team.announce(("end", outcome))
    else:
        outcome = team.follow()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


class _Team:
    """The processes of a job, which judge together each case that the first one draws."""

    def __init__(self, transport: Transport, properties: Sequence[Property], own: Any) -> None:
        self._transport, self.properties = transport, properties
        self.leads = transport.process == 0
        self._alone = len(transport.allgather(None)) == 1
        self._own = _callables(own)

    def announce(self, message: Any = None) -> Any:
        """Send the first process's message to all. Functions go by number, as lambdas must."""
        if self._alone:
            return message
        own, data = self._own, io.BytesIO()

        class Sender(pickle.Pickler):
            def persistent_id(self, value: Any) -> int | None:
                return next((n for n, each in enumerate(own) if each is value), None)

        class Receiver(pickle.Unpickler):
            def persistent_load(self, number: int) -> Any:
                return own[number]

        Sender(data).dump(message)
        return Receiver(io.BytesIO(self._transport.allgather(data.getvalue())[0])).load()

    def follow(self) -> Any:
        """Judge each case that is announced, and return the outcome that ends the search."""
        while (message := self.announce())[0] != "end":
            with contextlib.suppress(InputError):  # the first process has it too, and will end
                self.judge(*message[1:])
        return message[1]

    def judge(self, case: Any, which: Sequence[int]) -> tuple[int, str] | None:
        """The first of these properties that fails on any process, and how."""
        for number in which:
            complaint: Any = None
            try:
                self.properties[number](case)
            except NarrowBlockError:
                complaint = _TOO_NARROW
            except InputError as error:
                complaint = error
            except Exception as error:
                complaint = f"{type(error).__name__}: {error}"
                if isinstance(error, AssertionError) and str(error):
                    complaint = str(error)
            for each in self._transport.allgather(complaint):
                if isinstance(each, InputError):
                    raise each
                if each is not None:
                    return number, each
        return None


def _callables(value: Any) -> list[Any]:
    if isinstance(value, Domain | Case):
        return _callables([field.boundary for field in value.fields.values()])
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [each for part in parts for each in _callables(part)]
    return [value] if callable(value) else []


class _Search:
    """Drives Hypothesis on the first process: it explores until a case fails, then shrinks."""

    def __init__(
        self, team: _Team, examples: int, shrinks: int, on_case: Callable[[Any], None] | None
    ) -> None:
        self._team, self._examples, self._shrinks, self._on_case = team, examples, shrinks, on_case
        self._seen: set[str] = set()
        self._last_split: Any = None
        self._drawn = self._skipped = self._passed = 0
        self._failures: dict[str, _Failure | None] = {}
        self._failure: _Failure | None = None
        self._error: InputError | None = None

    def run(self, strategy: Any, seed: int) -> None:
        @hypothesis.seed(seed)
        @hypothesis.settings(
            max_examples=_MOST_SKIPPED * self._examples + 20,
            deadline=None,
            database=None,
            derandomize=False,
            phases=[Phase.generate, Phase.shrink],
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
            verbosity=Verbosity.quiet,
        )
        @hypothesis.given(strategy)
        def attempt(case: Any) -> None:
            if failure := self._shrink(case) if self._failure else self._explore(case):
                self._failure = self._failures[repr(case)] = failure
                raise _Falsified

        with contextlib.suppress(_Falsified, _Finished, hypothesis.errors.Unsatisfiable):
            attempt()

    def _explore(self, case: Any) -> _Failure | None:
        # Hypothesis follows a case by several near copies, and each would have to be compiled.
        split, kind = case.variety()
        self._skipped, self._drawn = self._skipped + 1, self._drawn + 1
        if self._drawn <= min(self._examples // 2 + 2, 50):  # its first draws are all tiny
            return None
        if kind in self._seen or (split == self._last_split and self._skipped < _MOST_SKIPPED):
            return None
        self._seen.add(kind)
        self._last_split, self._skipped = split, 0
        try:
            failure = self._try(case, range(len(self._team.properties)))
        except InputError as error:
            self._error = error
            raise _Finished from None
        if failure:
            return None if failure.message == _TOO_NARROW else failure
        self._passed += 1
        if self._on_case:
            self._on_case(case)
        if self._passed == self._examples:
            raise _Finished
        return None

    def _shrink(self, case: Any) -> _Failure | None:
        assert self._failure
        key = repr(case)
        if key not in self._failures and len(self._failures) <= self._shrinks:
            self._failures[key] = None
            with contextlib.suppress(InputError):
                failure = self._try(case, [self._failure.property])
                return failure if failure and failure.message != _TOO_NARROW else None
        return self._failures.get(key)

    def _try(self, case: Any, which: Iterable[int]) -> _Failure | None:
        found = self._team.judge(*self._team.announce(("case", case, list(which)))[1:])
        return _Failure(case, *found) if found else None

    def report(self) -> Any:
        if failure := self._failure:
            broken = self._team.properties[failure.property]
            name = getattr(broken, "__name__", repr(broken))
            is_ours = getattr(broken, "__module__", "").startswith(__package__)
            prefix = "halo.testing." if is_ours else ""
            return AssertionError(
                f"{name} fails: {failure.message}\n\nTo repeat it:\n\n"
                f"import halo.testing\ncase = {failure.case!r}\n{prefix}{name}(case)"
            )
        if self._error is None and not self._passed:
            return InputError("no drawn case fits the transport's number of blocks", "Use fewer.")
        return self._error or self._passed
