"""The functions that a model defines. A call stands for the body, with its arguments in place.

Arguments are put in as terms, and not as text. They are never searched for names again, so a
function cannot capture one, and an argument that is used twice is still only one term.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from ..boundary.parsing import Boundary
from ..declare.field import Definition
from ..errors import Excerpt, Frame, InputError, KeyPath, under
from ..grid.grid import Grid
from ..syntax.parser import Origin, Term, parse
from ..syntax.signature import read_signature
from .call import Call, Context
from .functions import RESERVED, WITH_AXES_AS_KEYWORDS
from .operand import Operand

_MOST_CALLS = 2000


@dataclass(frozen=True)
class OwnFunction:
    key: str
    name: str
    arguments: tuple[str, ...]
    spacings: Mapping[str, str]
    """For a name such as daxis, the argument along which it is the spacing."""
    expression: str
    boundary: Boundary

    @property
    def usage(self) -> str:
        return ", ".join(self.arguments)

    @property
    def path(self) -> KeyPath:
        return ("define", self.key)

    @property
    def names_read(self) -> set[str]:
        return {term.name for term in parse(self.expression).walk() if term.is_name}

    def hides(self, name: str) -> bool:
        """Whether a name has a meaning of its own within this function."""
        return name in self.arguments or name in self.spacings


def own_function(key: str, definition: str | Definition, declared: Collection[str]) -> OwnFunction:
    """The function under a key of `define`. A `declared` name is never taken for a spacing."""
    with under("define", key):
        name, arguments = read_signature(key)
        if name in RESERVED:
            raise InputError(f"{name} is a function of the language already", "Rename this one.")
    spacings = {f"d{a}": a for a in arguments if f"d{a}" not in (*declared, *arguments)}
    if isinstance(definition, str):
        return OwnFunction(key, name, arguments, spacings, definition, {})
    return OwnFunction(key, name, arguments, spacings, definition.expression, definition.boundary)


class _BoundError(Exception):
    """Ends a call's lowering once its arguments are known to fit."""


class _OnlyBinding(Call):
    def bind(self, *roles: str, optional: str = "") -> dict[str, Term]:
        super().bind(*roles, optional=optional)
        raise _BoundError


def require_arguments(
    context: Context, term: Term, usage: str, lower_call: Callable[[Call], Operand]
) -> None:
    """Refuse a call with too many or too few arguments, without looking at any of them."""
    with suppress(_BoundError):
        lower_call(_OnlyBinding(context, term, usage))


@dataclass(frozen=True)
class Expansion:
    """One call of a function, with the term that it gives for each argument."""

    grid: Grid
    own_names: Collection[str]
    """Those of the model's functions, which hide any of the language."""
    function: OwnFunction
    call: Term
    given: Mapping[str, Term]

    def read(self, text: str, *keys: str) -> Term:
        """One of the function's expressions, which is under these keys, for this call."""
        path = (*self.function.path, *keys)
        written, new = parse(text), dict[Term, Term]()

        def filled(term: Term) -> Term:
            if term not in new:
                new[term] = fill(term, replace(term, origin=Origin(path, term, self.call)))
            return new[term]

        def fill(term: Term, here: Term) -> Term:
            if term.arguments is None:
                return self._leaf(here)
            keywords = ((self._keyword(here, name), filled(each)) for name, each in term.keywords)
            arguments = tuple(map(filled, term.arguments))
            return replace(here, arguments=arguments, keywords=tuple(keywords))

        return filled(written)

    def _leaf(self, term: Term) -> Term:
        if argument := self.given.get(term.name):
            # What is wrong with a bare name or number is how the function uses it.
            is_bare = argument.arguments is None
            return replace(argument, origin=term.origin) if is_bare else argument
        if along := self.function.spacings.get(term.name):
            meaning = f"{term.name} is the spacing along the argument {along}"
            return replace(term, name=f"d{self._axis(along, term, meaning)}")
        return term

    def _keyword(self, call: Term, name: str) -> str:
        takes_axes = call.name in WITH_AXES_AS_KEYWORDS and call.name not in self.own_names
        if takes_axes and name in self.given:
            return self._axis(name, call, f"{name}= names the component along the argument {name}")
        return name

    def _axis(self, argument: str, user: Term, meaning: str) -> str:
        given = self.given[argument]
        if not given.is_name or given.name not in self.grid:
            raise user.error(
                f"{meaning}, and {given.text} is not an axis",
                f"Give it one of {', '.join(self.grid)}, or rename the argument.",
            )
        return given.name

    def boundary(self) -> Boundary:
        """The function's conditions. An argument may name their axis, which may have no walls."""
        conditions: Boundary = {}
        for key, spec in self.function.boundary.items():
            axis = key
            if key in self.given:
                axis = self._axis(key, self.call, f"the argument {key} has boundary conditions")
                if self.grid[axis].periodic:
                    continue
            if axis in conditions:
                cause = f"this gives {self.function.name} two conditions along {axis}"
                raise self.call.error(cause, "Remove one from its `boundary`.")
            conditions[axis] = spec
        return conditions

    @contextmanager
    def blame(self) -> Iterator[None]:
        """Place an error in the function's boundary conditions there, and show the call too."""
        try:
            yield
        except InputError as error:
            if error.path and not error.inside:
                call = self.call.underlined
                here = Frame((*self.function.path, *error.path), error.excerpt)
                error.show(Excerpt(call.text, (here, *call.inside)))
            error.path = ()
            raise


class OwnFunctions:
    """A model's functions, and what each call of one stands for."""

    def __init__(self, context: Context, functions: Collection[OwnFunction]) -> None:
        self.by_name = {function.name: function for function in functions}
        self._context = context
        self._forms: dict[Hashable, int] = {}
        self._form_of: dict[Term, int] = {}
        # By the outermost call, so that an error never shows the calls of another expression.
        self._bodies: dict[Term, dict[int, Term]] = defaultdict(dict)

    def called_by(self, term: Term) -> OwnFunction | None:
        return None if term.arguments is None else self.by_name.get(term.name)

    def expansion(self, call: Term) -> Expansion:
        function = self.by_name[call.name]
        given = Call(self._context, call, function.usage).bind(*function.arguments)
        return Expansion(self._context.grid, self.by_name, function, call, given)

    def body(self, call: Term) -> Term:
        """What a call stands for. Equal calls share one term, which is thus checked only once."""
        outermost = call
        while outermost.origin:
            outermost = outermost.origin.call
        bodies, form = self._bodies[outermost], self._form(call)
        if form not in bodies:
            if len(bodies) >= _MOST_CALLS:
                raise outermost.error(
                    f"this leads to more than {_MOST_CALLS} different calls",
                    "Keep some of its parts in fields, under constraints or updates.",
                )
            expansion = self.expansion(call)
            bodies[form] = expansion.read(expansion.function.expression)
        return bodies[form]

    def _form(self, term: Term) -> int:
        """A number that two terms share if they say the same."""
        if term not in self._form_of:
            arguments = None if term.arguments is None else tuple(map(self._form, term.arguments))
            keywords = tuple((name, self._form(value)) for name, value in term.keywords)
            form = (term.number, term.name, arguments, keywords)
            self._form_of[term] = self._forms.setdefault(form, len(self._forms))
        return self._form_of[term]
