"""Decides, for each change to a model since its checkpoint, whether it can take effect."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..declare.model import equations_in
from ..declare.outline import Outline, describe_key, differing_keys
from ..declare.points import VELOCITY, velocity_of
from ..errors import InputError
from ..model import Model, program_of
from ..syntax.signature import defined_name
from .identity import UNDO, as_stored, stored_outline

_NOT_REPORTED = ("name", "run", "checkpoint", "time.steps", "time.end")
_FROM_A_STATE = ("parameters", "inputs", "points", "weights")
_NAMED_SECTIONS = ("parameters", "inputs", "points", "define")


def review_changes(
    model: Model, earlier: Outline, same_data: Mapping[str, bool], path: Path, lacks_state: bool
) -> list[str]:
    """Describe each change. Refuse one that a mask or a constant field would have to follow.

    `same_data` says whether each input and each field's initial data still has the values that
    the earlier run read, if the checkpoint can tell. `lacks_state` if only that run was given one.
    """
    now, earlier = stored_outline(model), as_stored(earlier)
    changes = {
        key: describe_key(key, now, earlier, "now", "before")
        for key in differing_keys(now, earlier)
        if not (_is_under(key, _NOT_REPORTED) or re.fullmatch(r"output(\.\d+)?\.path", key))
    }
    changes |= {key: f"{key} has other values now" for key, same in same_data.items() if not same}
    for key in changes if lacks_state else ():
        if _is_under(key, _FROM_A_STATE) or key.endswith(".mask"):
            raise InputError(
                f"cannot resume {path}: {changes[key]}, and that run was given a state",
                "Give it the same one, as in sim.run(state=state, resume=True).",
            )
    harmless = [key for key, same in same_data.items() if same]  # such as a file that has moved
    for data in program_of(model).inputs.values():
        if data.path[0] == "fields" and data.dimensions.times:
            # Another back end may round the blend of two records differently, so this only warns.
            harmless.append(".".join(map(str, data.path)))
    uses = _Uses(model, now)
    for key in changes:
        if _is_under(key, harmless):
            continue
        if fixed := uses.first_that_reads(key, uses.constant):
            cause = f"{changes[key]}, but {fixed} stays as the checkpoint has it"
            if model.time is None:
                cause = f"{changes[key]}, but a steady problem is not solved again"
            raise InputError(f"cannot resume {path}: {cause}", UNDO)
        if _is_under(key, uses.starting_points):
            changes[key] += " (the points go on from where the checkpoint has them)"
        elif initial := uses.first_that_reads(key, uses.initial):
            if uses.first_that_reads(key, uses.every_step):
                changes[key] += f" (too late for {initial})"
            else:
                changes[key] += (
                    f" (only {initial} reads it, so it has no effect on a run that has already "
                    "started)"
                )
    return list(changes.values())


class _Uses:
    """The keys of a model, by when they are evaluated, and what each of them reads."""

    def __init__(self, model: Model, now: Outline) -> None:
        self._outline = now
        evolving = {name for equations in equations_in(model).values() for name in equations}
        self.initial = [f"fields.{name}.initial" for name in model.fields if name in evolving]
        self.constant = [f"fields.{name}.initial" for name in model.fields if name not in evolving]
        self.constant += [f"fields.{name}.mask" for name in model.fields]
        if model.time is None:  # nothing is ever solved again
            self.constant += ["constraints", *self.initial]
            self.constant += [f"fields.{name}.boundary" for name in model.fields]
        self.every_step = ["tendencies", "constraints", "updates", "time.dt", "time.until"]
        self.every_step += [key for key in now if re.match(r"output(\.\d+)?\.series\.", key)]
        moving = [name for name, each in model.points.items() if velocity_of(each)]
        self.every_step += [f"points.{name}.{VELOCITY}" for name in moving]
        self.starting_points = [f"points.{name}.{axis}" for name in moving for axis in model.grid]
        self.every_step += [f"fields.{name}.boundary" for name in model.fields]
        self.every_step += [f"define.{name}" for name in program_of(model).recorded]
        self._declared_at: dict[str, str] = {}
        for section in _NAMED_SECTIONS:
            keys = getattr(model, section)
            self._declared_at |= {defined_name(key): f"{section}.{key}" for key in keys}
        self._fields = set(model.fields)
        self._read_by: dict[str, set[str]] = {}

    def first_that_reads(self, key: str, readers: list[str]) -> str | None:
        return next((each for each in readers if _is_under(key, self._reads(each))), None)

    def _reads(self, reader: str) -> set[str]:
        """The key itself, and the key of all that it reads, directly or through other names."""
        if reader not in self._read_by:
            found, waiting = {reader}, [reader]
            while waiting:
                for name in self._names_in(waiting.pop()):
                    new = set(self._keys_of(name, at_start=reader not in self.every_step)) - found
                    found |= new
                    waiting += new
            self._read_by[reader] = found
        return self._read_by[reader]

    def _names_in(self, parent: str) -> list[str]:
        texts = [
            text
            for key, text in self._outline.items()
            if _is_under(key, [parent]) and not _describes_data(key)
        ]
        return re.findall(r"\w+", unicodedata.normalize("NFKC", " ".join(texts)))

    def _keys_of(self, name: str, at_start: bool) -> list[str]:
        """At the start, to read a field is to read its initial value and its walls."""
        if name in self._fields and at_start:
            return [f"fields.{name}.initial", f"fields.{name}.boundary"]
        return [self._declared_at[name]] if name in self._declared_at else []


def _is_under(key: str, parents: Iterable[str]) -> bool:
    return any(key == parent or key.startswith(f"{parent}.") for parent in parents)


def _describes_data(key: str) -> bool:
    """Whether the key holds a file's name or the like, and not an expression."""
    return bool(re.match(r"inputs\.|fields\.[^.]+\.initial\.", key))
