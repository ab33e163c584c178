"""Reads the loops of a compiled XLA program, to count what each turn sends and copies."""

import math
import re

_COMPUTATION = re.compile(r"^(?:ENTRY )?%(\S+) \(.*?\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_CALLED = re.compile(r"(?:calls|body|to_apply|true_computation|false_computation)=%([\w.\-]+)")
_MESSAGE = re.compile(r' collective-permute(-start)?\(|custom_call_target="[^"]*sendrecv')
_ARRAY = re.compile(r"(?:ROOT )?%\S+ = \w+\[([\d,]*)\]\S* ([\w\-]+)\(")
# These hand on a buffer, or write a strip into it. A fusion is judged by what is inside it.
_IN_PLACE = {"parameter", "get-tuple-element", "bitcast", "dynamic-update-slice", "fusion"}
_IN_PLACE |= {"custom-call", "constant"}


def loops(program):
    """For each loop in a compiled program's text, its instructions and those of all it calls."""
    computations = dict(_COMPUTATION.findall(program))

    def expanded(name):
        for line in computations[name].splitlines():
            yield line.strip()
            for called in _CALLED.findall(line):
                yield from expanded(called)

    return [list(expanded(body)) for body in re.findall(r" while\(.*body=%([\w.\-]+)", program)]


def messages(loop):
    return sum(bool(_MESSAGE.search(line)) for line in loop)


def large_results(loop, points):
    """The instructions that compute or copy an array of this many points, or more."""
    found = []
    for line in loop:
        if (match := _ARRAY.match(line)) and match[2] not in _IN_PLACE:
            size = math.prod(int(length) for length in match[1].split(",") if length)
            found += [line.partition(", metadata")[0]] * (size >= points)
    return found
