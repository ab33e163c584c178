"""YAML as people type it, to plain data and the line of each key.

PyYAML parses, but its idea of a scalar is not used: it takes 1e-3 for text, `no` for false and
064 for 52, and it keeps the last of two equal keys.
"""

from __future__ import annotations

import json
import re
import unicodedata
from typing import Any

import yaml

from ..errors import InputError, KeyPath

MAX_BYTES = 1_000_000
_MAX_DEPTH = 30
_MAX_VALUES = 100_000

_INTEGER = re.compile(r"[-+]?[0-9]+(_[0-9]+)*")
NUMBER = re.compile(r"[-+]?([0-9]+(_[0-9]+)*\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_SPACES = "\u00a0\u2002\u2003\u2007\u2009\u200a\u202f\u3000"
_INVISIBLE = "\u00ad\u200b\u200e\u200f\u2060\ufeff"
_LOOKALIKES = str.maketrans(_SPACES + "\N{MINUS SIGN}", " " * len(_SPACES) + "-", _INVISIBLE)
_DASH_AS_SIGN = re.compile("^\N{EN DASH}|(?<=[eE])\N{EN DASH}")
_TEXT_KEYS = ("name", "units", "path", "file", "variable")
_QUOTES = "\u2018\u2019\u201c\u201d"


def decode(content: bytes, file: str) -> str:
    """A file's bytes as text, in which every line ends with a line feed."""
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content[: error.start].count(b"\n") + 1
        raise _at(file, line, "this is not UTF-8 text", "Save the file as UTF-8.") from None
    return "\n".join(text.rstrip("\x1a\0").splitlines()) + "\n"


def read_yaml(text: str, file: str) -> tuple[Any, dict[KeyPath, int]]:
    text = "\n".join(map(_without_inner_tabs, text.translate(_LOOKALIKES).split("\n")))
    loader = None
    try:
        loader = _Loader(text, file)
        root = loader.get_single_node()
    except InputError:
        raise
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, file) from None
    except yaml.reader.ReaderError as error:
        line = text[: error.position].count("\n") + 1
        cause = f"the character U+{error.character:04X} cannot be in a model"
        raise _at(file, line, cause, "Remove it.") from None
    except (ValueError, OverflowError):  # an escape that is no character
        line = loader.line + 1 if loader else 1
        raise _at(file, line, "this is not YAML", "Use single quotes around a backslash.") from None
    builder = _Builder(file, text.splitlines())
    return (None if root is None else builder.build(root, ())), builder.lines


def _without_inner_tabs(line: str) -> str:
    """Only in the indentation is a tab ambiguous."""
    body = line.lstrip(" \t")
    indent = line[: len(line) - len(body)] if body and body[0] != "#" else ""
    return indent + body.replace("\t", " ")


class _Loader(yaml.BaseLoader):
    """Stops at the limits as it reads, so that a refusal is quick."""

    def __init__(self, text: str, file: str) -> None:
        super().__init__(text)
        self._file, self._depth, self._nodes = file, 0, 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._depth, self._nodes = self._depth + 1, self._nodes + 1
        if fault := _beyond_limits(self._depth - 1, self._nodes, 0):
            raise _at(self._file, self.peek_event().start_mark.line + 1, *fault)
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node


def _beyond_limits(depth: int, values: int, characters: int) -> tuple[str, str] | None:
    if depth > _MAX_DEPTH:
        cause = f"this nests deeper than {_MAX_DEPTH} levels"
        return cause, "Flatten it, and let no alias contain itself."
    if values > _MAX_VALUES or characters > MAX_BYTES:
        cause = f"the model expands to more than {_MAX_VALUES} values or {MAX_BYTES} characters"
        return cause, "Use fewer aliases, and keep data in files of its own."
    return None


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
        remedy = "Indent with spaces, not tabs."
    elif lines[number].startswith("```"):
        remedy = "Remove the lines with ```, which belong to Markdown."
    elif "single document" in (error.context or ""):
        remedy = "Keep one model in a file."
    elif "undefined alias" in (error.problem or ""):
        remedy = "Put its &anchor above it, or quotes around a value that starts with *."
    elif unclosed:
        remedy = "Close the bracket or the quote that opens on this line."
    else:
        # A line that lacks its `: ` runs on into the next, where the parser first notices.
        for near in (number, max(0, number - 1)):
            if re.match(r"\s*\w+(:\S|\s*=)", lines[near]):
                number, remedy = near, "Write `key: value`, with a space after the colon."
    return _at(file, number + 1, f"this is not YAML: {error.problem}", remedy, lines[number][:200])


class _Builder:
    def __init__(self, file: str, text: list[str]) -> None:
        self.file, self.text, self.values, self.characters = file, text, 0, 0
        self.lines: dict[KeyPath, int] = {}

    def build(self, node: yaml.Node, path: KeyPath) -> Any:
        self._count(node, len(path))
        if not node.tag.endswith((":str", ":seq", ":map")):
            raise self._error(node, f"a model cannot use the tag {node.tag}", "Remove it.")
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node, path)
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

    def _scalar(self, node: yaml.ScalarNode, path: KeyPath) -> Any:
        if node.style:
            return node.value
        if node.value[:1] and node.value[0] in _QUOTES:
            raise self._error(node, "these are curly quotes", "Use straight quotes, or none.")
        value = read_scalar(node.value)
        is_label = path and path[-1] in _TEXT_KEYS and path[0] != "parameters"
        return node.value if is_label and value is not None else value  # a name may be 007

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
            self._count(key, depth)
            if node.flow_style:
                self._refuse_split(key, value, is_last=key is node.value[-1][0])
            name = key.value
            if name.isidentifier():  # as expressions spell it
                name = unicodedata.normalize("NFKC", name)
            if name == "<<":
                for other in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = self._entries(other, depth + 1) | merged
            elif name in own:
                first, again = own[name][0].start_mark.line + 1, key.start_mark.line + 1
                cause = f"the key '{key.value}' is on line {first} and again on line {again}"
                raise self._error(key, cause, "Keep one of them.")
            else:
                own[name] = key, value
        return merged | own

    def _refuse_split(self, key: yaml.Node, value: yaml.Node, is_last: bool) -> None:
        """Inside braces, a comma ends a value, and what follows becomes a key."""
        if not isinstance(value, yaml.ScalarNode) or value.style:
            return
        if value.value.count("(") > value.value.count(")") and not is_last:
            cause = f"the expression was split at the comma after '{value.value[:80]}'"
            raise self._error(value, cause, "Inside braces, put quotes around the expression.")
        if not value.value and NUMBER.fullmatch(key.value[:300]):
            cause = f"a number was split at the comma before '{key.value}'"
            raise self._error(key, cause, "Write decimals with a point, and thousands unmarked.")
        if not value.value and re.match(r"\w+(:|\s*=)", key.value):
            cause = f"'{key.value[:80]}' has no value"
            raise self._error(key, cause, "Write `key: value`, with a space after the colon.")

    def _count(self, node: yaml.Node, depth: int) -> None:
        self.values += 1
        self.characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if fault := _beyond_limits(depth, self.values, self.characters):
            raise self._error(node, *fault)

    def _error(self, node: yaml.Node, cause: str, remedy: str) -> InputError:
        line = node.start_mark.line
        excerpt = "".join(self.text[line : line + 1]).strip()[:200]
        return _at(self.file, line + 1, cause, remedy, excerpt)


def read_scalar(text: str) -> Any:
    number = _DASH_AS_SIGN.sub("-", text) if len(text) < 300 else ""
    if _INTEGER.fullmatch(number):
        return int(number)
    if NUMBER.fullmatch(number):
        return float(number)
    return _WORDS.get(text.lower(), text)
