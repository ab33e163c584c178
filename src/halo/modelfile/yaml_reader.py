"""YAML as people type it, to plain data and the line of each key.

PyYAML parses, but its idea of a scalar is not used: it takes 1e-3 for text, `no` for false and
064 for 52, and it keeps the last of two equal keys.
"""

from __future__ import annotations

import contextlib
import functools
import json
import re
import unicodedata
from typing import Any

import yaml

from ..errors import InputError, KeyPath

MAX_BYTES = 10_000_000
_MAX_DEPTH = 30
_MAX_VALUES = 400_000
_MAX_CHARACTERS = 1_000_000  # of keys and text. The rest of a large file is points' coordinates.

_INTEGER = re.compile(r"[-+]?[0-9]+(_[0-9]+)*")
NUMBER = re.compile(r"[-+]?([0-9]+(_[0-9]+)*\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_SPACES = "\u00a0\u2002\u2003\u2007\u2009\u200a\u202f\u3000"
_INVISIBLE = "\u00ad\u200b\u200e\u200f\u2060\ufeff"
_LOOKALIKES = str.maketrans(_SPACES + "\N{MINUS SIGN}", " " * len(_SPACES) + "-", _INVISIBLE)
_DASH_AS_SIGN = re.compile("^\N{EN DASH}|(?<=[eE])\N{EN DASH}")
CURLY_QUOTES = ("\u2018", "\u2019", "\u201c", "\u201d")
# The values of these keys are never numbers: a name may be 007.
_FILE_KEYS = ("path", "file", "variable")
_LABEL_KEYS = ("name", "units")
_BACKSLASH_REMEDY = "Put single quotes around text that holds a backslash."


def decode(content: bytes, file: str) -> str:
    """A file's bytes as text, in which every line ends with a line feed."""
    if len(content) > MAX_BYTES:
        cause = f"{file} is larger than {MAX_BYTES} bytes"
        raise InputError(cause, "Check that it is a model, or list fewer points.")
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content[: error.start].count(b"\n") + 1
        raise _at(file, line, "this is not UTF-8 text", "Save the file as UTF-8.") from None
    return "\n".join(text.rstrip("\x1a\0").splitlines()) + "\n"


def read_yaml(typed: str, file: str, path: KeyPath = ()) -> tuple[Any, dict[KeyPath, int]]:
    """The data in some YAML, and the line of each key. `path` is the text's place in a model."""
    text = "\n".join(map(_without_inner_tabs, typed.translate(_LOOKALIKES).split("\n")))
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
    except (ValueError, OverflowError):
        line = loader.line + 1 if loader else 1
        cause = "this is not YAML: an escape stands for no character"
        raise _at(file, line, cause, _BACKSLASH_REMEDY) from None
    builder = _Builder(file, typed.splitlines())
    return (None if root is None else builder.build(root, path)), builder.lines


def needs_escapes(text: str) -> bool:
    """Whether the reader would change this text, unless it is in double quotes with escapes."""
    if "\n" in text and "#" in text:  # the reader moves a line that starts with # to the margin
        return True
    return text != text.translate(_LOOKALIKES) or not text.replace("\n", "").isprintable()


def _without_inner_tabs(line: str) -> str:
    """The line with spaces for its tabs, except in the indentation, where a tab is ambiguous."""
    body = line.lstrip(" \t")
    indent = line[: len(line) - len(body)] if body and body[0] != "#" else ""
    return indent + body.replace("\t", " ")


class _Loader(yaml.BaseLoader):
    """Parses YAML into nodes. It checks the limits as it reads, so that a refusal is quick."""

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

    def scan_flow_scalar(self, style: str) -> Any:
        # JSON escapes some characters as two surrogates. This joins them, and fails on a lone one.
        token = super().scan_flow_scalar(style)
        token.value = token.value.encode("utf-16", "surrogatepass").decode("utf-16")
        return token

    def scan_block_scalar(self, style: str) -> Any:
        # Folded into one line by `>`, a comment in an expression would hide the lines after it.
        start = self.pointer
        token = super().scan_block_scalar(style)
        if style == ">" and "#" in token.value:
            lines = self.buffer[start : self.pointer].splitlines()[1:]
            token.value = "".join(f"{line.strip()}\n" for line in lines if line.strip())
        return token


def _beyond_limits(depth: int, values: int, characters: int) -> tuple[str, str] | None:
    """The cause and the remedy, if any of these counts is too high."""
    if depth > _MAX_DEPTH:
        cause = f"this nests deeper than {_MAX_DEPTH} levels"
        return cause, "Flatten it, and let no alias contain itself."
    if values > _MAX_VALUES:
        return (
            f"the model expands to more than {_MAX_VALUES} values",
            "Use fewer points or aliases.",
        )
    if characters > _MAX_CHARACTERS:
        cause = f"the model expands to more than {_MAX_CHARACTERS} characters of text"
        return cause, "Use fewer aliases, and name repeated expressions under `define`."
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
    elif "escape" in (error.problem or ""):
        remedy = _BACKSLASH_REMEDY
    elif unclosed:
        remedy = (
            "Close the bracket or the quote that opens on this line. "
            "Inside braces, put quotes around a value that holds any of , [ ] { } ? #"
        )
    else:
        # A line that lacks its `: ` runs on into the next, where the parser first notices.
        for near in (number, max(0, number - 1)):
            if re.match(r"\s*\w+(:\S|\s*=)", lines[near]):
                number, remedy = near, "Write `key: value`, with a space after the colon."
    return _at(file, number + 1, f"this is not YAML: {error.problem}", remedy, lines[number][:200])


class _Builder:
    """Turns PyYAML's nodes into plain data, and notes the line of each key."""

    def __init__(self, file: str, typed: list[str]) -> None:
        self.file, self.typed = file, typed
        self.values = self.characters = 0
        self.lines: dict[KeyPath, int] = {}
        self._visible_columns = functools.cache(self._find_visible_columns)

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
        if not node.style and node.value.startswith(CURLY_QUOTES):
            raise self._error(node, "these are curly quotes", "Use straight quotes, or none.")
        value = node.value if node.style else read_scalar(node.value)
        key = path[-1] if path and path[0] != "parameters" and value is not None else None
        if key in _FILE_KEYS or (key in _LABEL_KEYS and node.style):
            return self._as_typed(node)
        if key in _LABEL_KEYS:
            return node.value
        return value

    def _as_typed(self, node: yaml.ScalarNode) -> str:
        """A value on one line with its look-alike characters, which a file's name may well have."""
        start, end = node.start_mark, node.end_mark
        if start.line != end.line or not node.value:
            return node.value
        line, columns = self.typed[start.line], self._visible_columns(start.line)
        if end.column > len(columns):
            return node.value
        last = columns[end.column - 1]
        if not node.style:
            return line[columns[end.column - len(node.value)] : last + 1]
        quoted = line[line.find(node.style, columns[start.column]) : last + 1]
        with contextlib.suppress(yaml.YAMLError, ValueError):  # a look-alike within an escape
            return _Loader(quoted, self.file).get_single_data()
        return node.value

    def _find_visible_columns(self, line: int) -> list[int]:
        """For each column that PyYAML saw, the column as typed."""
        return [n for n, character in enumerate(self.typed[line]) if character not in _INVISIBLE]

    def _entries(self, node: yaml.Node, depth: int) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """A mapping's keys and values by name. Its own replace those that `<<` merges in."""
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
        """Refuse a value that was cut short. Inside braces, what follows a comma becomes a key."""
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
        if isinstance(node, yaml.ScalarNode) and isinstance(read_scalar(node.value), str):
            self.characters += len(node.value)
        if fault := _beyond_limits(depth, self.values, self.characters):
            raise self._error(node, *fault)

    def _error(self, node: yaml.Node, cause: str, remedy: str) -> InputError:
        line = node.start_mark.line
        excerpt = "".join(self.typed[line : line + 1]).strip()[:200]
        return _at(self.file, line + 1, cause, remedy, excerpt)


def read_scalar(text: str) -> Any:
    """What a value without quotes means: a number, true, false, nothing, or the text itself."""
    number = _DASH_AS_SIGN.sub("-", text) if len(text) < 300 else ""
    if _INTEGER.fullmatch(number):
        return int(number)
    if NUMBER.fullmatch(number):
        return float(number)
    return _WORDS.get(text.lower(), text)
