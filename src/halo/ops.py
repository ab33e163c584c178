"""The functions of the equation language, for models that are written in Python.

Each takes fields, symbols, numbers or text, and writes the call as a model file would.
"""

from __future__ import annotations

import inspect
import numbers
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .kernel.primitives import PRIMITIVES
from .language.functions import FUNCTIONS
from .syntax.expression import Expression, text_of
from .validation import check_name

t, dt, pi = Expression("t"), Expression("dt"), Expression("pi")
stage_dt, step = Expression("stage_dt"), Expression("step")


def symbols(names: str) -> Any:
    """`x, g = symbols("x g")`: stand-ins for axes, parameters or any other of a model's names."""
    made = tuple(Expression(check_name(name)) for name in names.replace(",", " ").split())
    return made[0] if len(made) == 1 else made


def _call(function: str, *arguments: Any, order: int | None = None) -> Expression:
    texts = [*map(text_of, arguments), *([] if order is None else [f"order={text_of(order)}"])]
    return Expression(f"{function}({', '.join(texts)})")


def _of_one(name: str, meaning: str) -> Callable[[Any], Expression]:
    def function(a: Any) -> Expression:
        return _call(name, a)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = meaning
    return function


def _reduction(name: str, meaning: str) -> Callable[..., Expression]:
    def function(a: Any, *axes: Any) -> Expression:
        return _call(name, a, *axes)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{meaning} It runs along the axes named, or else over all that `a` has."
    return function


sum = _reduction("sum", "The sum on the grid or at a set of points, each value counted once.")
mean = _reduction("mean", "The mean on the grid, weighed as `integral` is, or at a set of points.")
integral = _reduction("integral", "The integral on the grid. Wall faces have half weight.")
amin = _reduction("amin", "The least value on the grid, or at a set of points.")
amax = _reduction("amax", "The greatest value on the grid, or at a set of points.")


def cumint(a: Any, axis: Any, side: Any) -> Expression:
    """On each face, the integral over the cells between it and the "low" or the "high" wall."""
    return _call("cumint", a, axis, side)


def edge(a: Any, axis: Any, side: Any) -> Expression:
    """The outermost layer on the "low" or the "high" side. It lacks that axis."""
    return _call("edge", a, axis, side)


def min(a: Any, b: Any, *others: Any) -> Expression:
    """The least of these at each point."""
    return _call("min", a, b, *others)


def max(a: Any, b: Any, *others: Any) -> Expression:
    """The greatest of these at each point."""
    return _call("max", a, b, *others)


def where(condition: Any, a: Any, b: Any) -> Expression:
    """`a` where the condition is not 0, else `b`. The other adds nothing to a derivative."""
    return _call("where", condition, a, b)


def diff(a: Any, axis: Any, order: int = 2) -> Expression:
    """The staggered derivative: from centres to faces, or from faces to centres."""
    return _call("diff", a, axis, order=None if order == 2 else order)


def avg(a: Any, axis: Any, *axes: Any, order: int = 2) -> Expression:
    """Interpolation from centres to faces, or from faces to centres, along each axis."""
    return _call("avg", a, axis, *axes, order=None if order == 2 else order)


def div(**fluxes: Any) -> Expression:
    """`div(x=a, y=b)`: the net flux over the volume, along the axes named."""
    return _of_components("div", fluxes)


def curl(**components: Any) -> Expression:
    """`curl(x=a, y=b)`: the circulation over the area, which on a plane is db/dx - da/dy."""
    return _of_components("curl", components)


def _of_components(function: str, components: dict[str, Any]) -> Expression:
    texts = (f"{axis}={text_of(value)}" for axis, value in components.items())
    return Expression(f"{function}({', '.join(texts)})")


def laplacian(a: Any, *axes: Any, order: int = 2) -> Expression:
    """`div` of `diff`, along the axes named or else all. A number in their place is the order."""
    if len(axes) == 1 and isinstance(axes[0], numbers.Number):
        return laplacian(a, order=axes[0])  # type: ignore[arg-type]
    return _call("laplacian", a, *axes, order=None if order == 2 else order)


def shift(a: Any, axis: Any, n: int) -> Expression:
    """`a` at index i + n."""
    return _call("shift", a, axis, n)


def upwind(a: Any, velocity: Any, axis: Any, order: int = 1) -> Expression:
    """`a` at the velocity's location, biased upstream. The order is 1, 3 or 5."""
    return _call("upwind", a, velocity, axis, order=None if order == 1 else order)


def weno(a: Any, velocity: Any, axis: Any) -> Expression:
    """`a` at the velocity's location, by fifth-order WENO."""
    return _call("weno", a, velocity, axis)


def wenoz(a: Any, velocity: Any, axis: Any) -> Expression:
    """`a` at the velocity's location, by fifth-order WENO-Z, which is the same at any scale."""
    return _call("wenoz", a, velocity, axis)


def noise(seed: Any, *keys: Any) -> Expression:
    """Standard normal numbers: one fixed field for each choice of keys, the same on any split."""
    return _call("noise", seed, *keys)


def external(name: str, *arguments: Any) -> Expression:
    """A call of a function that the model lists under `external`."""
    return _call(name, *arguments)


def inject(points: Any, amplitude: Any = 1) -> Expression:
    """A delta of this integral at each point of a set."""
    return _call("inject", points, amplitude)


def sample(a: Any, points: Any) -> Expression:
    """`a` at each point of a set, by multilinear interpolation."""
    return _call("sample", a, points)


def solve(
    equation: Any,
    *,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    method: str | None = None,
) -> Expression:
    """`solve(left == right)`: the value of the field that makes a linear equation hold."""
    options = {"tolerance": tolerance, "max_iterations": max_iterations, "method": method}
    stated = (f"{name}={text_of(value)}" for name, value in options.items() if value is not None)
    return Expression(f"solve({', '.join([text_of(equation), *stated])})")


old = _of_one("old", "Within a solve, `a` as it was before the item.")
iterations = _of_one("iterations", "How many iterations the last solve for a field took.")
residual = _of_one("residual", "The relative residual that the last solve for a field left.")


def _pointwise(name: str, arguments: str) -> Callable[..., Expression]:
    """A function for a row of the table of primitives, with the arguments that the row names."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    named = [each for each in arguments.split(", ") if each != "..."]
    signature = inspect.Signature([inspect.Parameter(each, kind) for each in named])

    def function(*values: Any, **keywords: Any) -> Expression:
        return _call(name, *signature.bind(*values, **keywords).args)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{name}({arguments}) at each point."
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


for _row in PRIMITIVES.values():
    if _row.function:
        globals().setdefault(_row.function, _pointwise(_row.function, _row.arguments))

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., Expression]: ...


__all__ = sorted([*FUNCTIONS, "dt", "pi", "stage_dt", "symbols", "t"])
