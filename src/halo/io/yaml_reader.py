"""YAML as people type it, to plain data and the line of each key.

PyYAML parses, but its idea of a scalar is not used: it takes 1e-3 for text, `no` for false and
064 for 52, and it keeps the last of two equal keys.
"""

from __future__ import annotations

import codecs
import re
from typing import Any

import yaml

from ..errors import InputError, KeyPath

MAX_BYTES = 1_000_000
_MAX_DEPTH = 30
_MAX_VALUES = 200_000

_INTEGER = re.compile(r"[-+]?[0-9]+(_[0-9]+)*")
_FLOAT = re.compile(r"[-+]?([0-9]+(_[0-9]+)*\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_LOOKALIKES = str.maketrans(
    {"\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " ", "\N{MINUS SIGN}": "-"}
)


def decode(content: bytes, file: str) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    else:  # without a mark, UTF-16 shows in the zero half of its first character
        encoding = {0: "utf-16-be", 1: "utf-16-le"}.get(content[:2].find(0), "utf-8-sig")
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content[: error.start].count(b"\n") + 1
        raise _at(file, line, "this is not UTF-8 text", "Save the file as UTF-8.") from None
    return "\n".join(text.splitlines()) + "\n"


def read_yaml(text: str, file: str) -> tuple[Any, dict[KeyPath, int]]:
    text = text.translate(_LOOKALIKES)
    try:
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, file) from None
    except yaml.reader.ReaderError as error:
        line = text[: error.position].count("\n") + 1
        cause = f"the character U+{error.character:04X} cannot be in a model"
        raise _at(file, line, cause, "Remove it.") from None
    except RecursionError:
        raise _at(file, 1, f"this nests deeper than {_MAX_DEPTH} levels", "Flatten it.") from None
    builder = _Builder(file)
    return (None if root is None else builder.build(root, ())), builder.lines


def _at(file: str, line: int, cause: str, remedy: str, excerpt: str = "") -> InputError:
    error = InputError(cause, remedy, excerpt=excerpt)
    error.origin = f"{file}:{line}"
    return error


def _syntax_error(error: yaml.MarkedYAMLError, text: str, file: str) -> InputError:
    lines = text.splitlines() or [""]
    unclosed = "flow" in (error.context or "") or "quoted" in (error.context or "")
    mark = (error.context_mark if unclosed else None) or error.problem_mark
    number = min(mark.line if mark else 0, len(lines) - 1)
    remedy = "Check the indentation, and quote a value that holds `: ` or starts with a symbol."
    if "\t" in lines[number]:
        remedy = "Use spaces, not tabs."
    elif unclosed:
        remedy = "Close the bracket or the quote that opens on this line."
    return _at(file, number + 1, f"this is not YAML: {error.problem}", remedy, lines[number][:200])


class _Builder:
    def __init__(self, file: str) -> None:
        self.file, self.values = file, 0
        self.lines: dict[KeyPath, int] = {}

    def build(self, node: yaml.Node, path: KeyPath) -> Any:
        self._count(node, len(path))
        if not node.tag.endswith((":str", ":seq", ":map")):
            raise self._error(node, f"a model cannot use the tag {node.tag}", "Remove it.")
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else _plain(node.value)
        if isinstance(node, yaml.SequenceNode):
            self.lines |= {
                (*path, n): item.start_mark.line + 1 for n, item in enumerate(node.value)
            }
            return [self.build(item, (*path, n)) for n, item in enumerate(node.value)]
        data = {}
        for name, (key, value) in self._entries(node, len(path)).items():
            self.lines[(*path, name)] = key.start_mark.line + 1
            data[name] = self.build(value, (*path, name))
        return data

    def _entries(self, node: yaml.Node, depth: int) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """A mapping's own entries, over those that `<<` merges in."""
        self._count(node, depth)
        if not isinstance(node, yaml.MappingNode):
            raise self._error(node, "only a mapping can be merged", "Point << at a mapping.")
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a key must be a word", "Write `key: value`.")
            if key.value == "<<":
                for other in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = self._entries(other, depth + 1) | merged
            elif key.value in own:
                first, again = own[key.value][0].start_mark.line + 1, key.start_mark.line + 1
                cause = f"the key '{key.value}' is on line {first} and again on line {again}"
                raise self._error(key, cause, "Keep one of them.")
            elif node.flow_style and key.value.count(")") > key.value.count("("):
                cause = f"an expression was split at the comma before '{key.value}'"
                raise self._error(key, cause, "Inside braces, put quotes around the expression.")
            else:
                own[key.value] = key, value
        return merged | own

    def _count(self, node: yaml.Node, depth: int) -> None:
        self.values += 1
        if depth > _MAX_DEPTH:
            cause = f"this nests deeper than {_MAX_DEPTH} levels"
            raise self._error(node, cause, "Flatten it, and let no alias contain itself.")
        if self.values > _MAX_VALUES:
            cause = f"the model expands to more than {_MAX_VALUES} values"
            raise self._error(node, cause, "Use fewer aliases.")

    def _error(self, node: yaml.Node, cause: str, remedy: str) -> InputError:
        return _at(self.file, node.start_mark.line + 1, cause, remedy)


def _plain(text: str) -> Any:
    if len(text) < 400 and _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text):
        return float(text)
    return _WORDS.get(text.lower(), text)
