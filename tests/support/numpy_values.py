"""The lazy arrays on which the NumPy oracle evaluates expressions."""

import functools
import operator

import numpy as np


def remembered(function):
    """As `functools.cache`, which takes longer to set up than most values take to compute."""
    results = {}

    def look_up(*arguments):
        if arguments not in results:
            results[arguments] = function(*arguments)
        return results[arguments]

    return look_up


class Value:
    """`at(faces)` is its padded array at a location. `home` is the one that its fields dictate.

    Along an axis that all its fields lack, `home` has None.
    `sources(faces, spill)` is its term, if any, that is linear in deltas with uniform weights.
    `in_equation(faces, fold)` is its array in the equation of a field that has this fold.
    `coast`, which only a bare field has, says where it is wet and the sign of its ghosts on land.
    """

    __array_ufunc__ = None  # so that NumPy's numbers leave arithmetic to this class
    coast = None

    def __init__(self, at, home=None, axis=None, sources=None, in_equation=None):
        self.at, self.home, self.axis = remembered(at), home, axis
        self.sources = sources and remembered(sources)
        self.in_equation = remembered(in_equation or (lambda faces, fold: self.at(faces)))

    def __neg__(self):
        return self * -1


def lift(a):
    return a if isinstance(a, Value) else Value(lambda faces: a)


def pointwise(function, name=None):
    def apply(*arguments):
        if not any(isinstance(a, Value) for a in arguments):
            return function(*arguments) * 1.0
        values = [lift(a) for a in arguments]
        return Value(
            lambda faces: function(*(a.at(faces) for a in values)) * 1.0,
            common_home([a.home for a in values if a.home]),
            sources=linear_term(function, name or function, arguments),
            in_equation=lambda *how: function(*(a.in_equation(*how) for a in values)) * 1.0,
        )

    return apply


def common_home(homes):
    along_each = zip(*homes, strict=True)
    return tuple(next((f for f in along if f is not None), None) for along in along_each) or None


def linear_term(function, kind, arguments):
    varies = [isinstance(a, Value) for a in arguments]
    if kind in ("add", "sub"):
        linear = [True, True]
    elif kind in ("mul", "truediv") and not all(varies):
        linear = varies
    elif kind is np.where and not varies[0]:
        linear = [False, True, True]
    else:
        return None
    if not any(lift(a).sources for a in arguments):
        return None

    def sources(*how):
        terms = [lift(a).sources(*how) if lift(a).sources else 0 for a in arguments]
        return function(*(t if n else a for t, n, a in zip(terms, linear, arguments, strict=True)))

    return sources


for _name in ("add", "sub", "mul", "truediv", "mod", "pow", "lt", "le", "gt", "ge"):
    _function = getattr(operator, _name)
    _reflected = "a quotient by a field" if _name == "truediv" else _name
    setattr(Value, f"__{_name}__", pointwise(_function, _name))
    setattr(Value, f"__r{_name}__", pointwise(lambda a, b, f=_function: f(b, a), _reflected))


def tap(a, take, home):
    """One term of a stencil. `take(array_at, faces)` makes it from the operand's arrays."""
    at = functools.partial(take, a.at)
    if not a.sources:
        return Value(at, home)

    def sources(faces, spill):
        return take(lambda faces: a.sources(faces, spill), faces)

    def in_equation(faces, fold):
        return at(faces) - sources(faces, False) + fold(sources(faces, True))

    return Value(at, home, sources=sources, in_equation=in_equation)


def moved(array, axis, n):
    """The array at index i + n, and NaN where that is not stored."""
    result = np.roll(array, -n, axis)
    np.moveaxis(result, axis, 0)[slice(-n, None) if n > 0 else slice(-n)] = np.nan
    return result


def flip(faces, axis):
    if faces is None or faces[axis] is None:
        return faces
    return (*faces[:axis], not faces[axis], *faces[axis + 1 :])
