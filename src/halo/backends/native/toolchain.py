"""Finds the system's C compiler, and runs it. This imports no JAX."""

from __future__ import annotations

import functools
import os
import shlex
import shutil
import subprocess
from typing import NamedTuple

from ...errors import RunError

# No -ffast-math and no contraction: a point must round alike whatever the shape of its block.
_FLAGS = ["-O2", "-ftree-vectorize", "-std=gnu11", "-fPIC", "-ffp-contract=off"]
_FLAGS += ["-fno-math-errno", "-fno-trapping-math"]
_FOR_THIS_CPU = ("-march=native -mprefer-vector-width=512", "-march=native", "-mcpu=native", "")


class CompilerError(RunError):
    """There is no C compiler, or it failed. The message is one line."""


class Compiler(NamedTuple):
    command: list[str]
    macros: str
    """What it predefines, which changes with its version and with the CPU."""


def current_compiler() -> Compiler:
    """The compiler that CC names, or else the first on the PATH."""
    return _compiler(os.environ.get("CC", ""), os.environ.get("PATH", ""))


def vector_bytes() -> int:
    """The width of this CPU's vector registers."""
    macros = current_compiler().macros.split()
    return 64 if "__AVX512F__" in macros else 32 if "__AVX2__" in macros else 16


@functools.cache
def _compiler(chosen: str, search_path: str) -> Compiler:
    found = (shutil.which(name, path=search_path) for name in ("cc", "gcc", "clang"))
    program = shlex.split(chosen) or [path for path in found if path][:1]
    if not program:
        raise CompilerError("no C compiler was found (cc, gcc, clang or $CC)")
    for target in _FOR_THIS_CPU:
        command = [*program, *_FLAGS, *target.split()]
        macros = run_compiler([*command, "-dM", "-E", "-x", "c", os.devnull])
        if macros.returncode == 0:
            return Compiler(command, macros.stdout)
    raise CompilerError(f"the C compiler {program[0]} does not work ({complaint(macros)})")


def run_compiler(command: list[str]) -> subprocess.CompletedProcess[str]:
    try:
        # In a session of its own, so that Ctrl-C stops the run in order and not the compiler.
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
            start_new_session=True,
        )
    except OSError as error:
        raise CompilerError(f"the C compiler {command[0]} cannot run ({error.strerror})") from None


def complaint(result: subprocess.CompletedProcess[str]) -> str:
    lines = result.stderr.splitlines() or [f"exit status {result.returncode}"]
    return next((line for line in lines if "error" in line), lines[0])
