"""Compiles C with the system's compiler, into a cache that many processes may share."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import functools
import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import jax
import jaxlib.version
import platformdirs

from ...errors import RunError

# No -ffast-math and no contraction: a point must round alike whatever the shape of its block.
_FLAGS = ["-O2", "-ftree-vectorize", "-std=gnu11", "-fPIC", "-ffp-contract=off"]
_FLAGS += ["-fno-math-errno", "-fno-trapping-math"]
_FOR_THIS_CPU = ("-march=native -mprefer-vector-width=512", "-march=native", "-mcpu=native", "")


class CompilerError(RunError):
    """There is no C compiler, or it failed. The message is one line."""


def load(source: str) -> ctypes.CDLL:
    """The library that `source` compiles to."""
    command, identity = _current_compiler()
    key = hashlib.sha256(f"{identity}\n{source}".encode()).hexdigest()[:32]
    library = _cache_folder() / f"{key}.so"
    with contextlib.suppress(OSError):  # not built yet, or damaged
        return _open(library)
    with _lock(library.with_suffix(".lock")):
        with contextlib.suppress(OSError):  # built by another process meanwhile
            return _open(library)
        _build(command, source, library)
    try:
        return _open(library)
    except OSError as error:
        raise CompilerError(f"a compiled kernel does not load ({error})") from None


def vector_bytes() -> int:
    """The width of this CPU's vector registers."""
    macros = _current_compiler()[1].split()
    return 64 if "__AVX512F__" in macros else 32 if "__AVX2__" in macros else 16


def _current_compiler() -> tuple[list[str], str]:
    return _compiler(os.environ.get("CC", ""), os.environ.get("PATH", ""))


def _open(library: Path) -> ctypes.CDLL:
    # Loading a truncated library would crash the process, so each ends with its own digest.
    content = library.read_bytes()
    if hashlib.sha256(content[:-32]).digest() != content[-32:]:
        raise OSError(f"{library} is damaged")
    return ctypes.CDLL(str(library))


@functools.cache
def _compiler(chosen: str, search_path: str) -> tuple[list[str], str]:
    """The command, and a text that changes with the compiler, the CPU and XLA's interface."""
    found = (shutil.which(name, path=search_path) for name in ("cc", "gcc", "clang"))
    program = shlex.split(chosen) or [path for path in found if path][:1]
    if not program:
        raise CompilerError("no C compiler was found (cc, gcc, clang or $CC)")
    for target in _FOR_THIS_CPU:
        command = [*program, *_FLAGS, *target.split()]
        macros = _run([*command, "-dM", "-E", "-x", "c", os.devnull])
        if macros.returncode == 0:
            return command, "\n".join([*command, jaxlib.version.__version__, macros.stdout])
    raise CompilerError(f"the C compiler {program[0]} does not work ({_complaint(macros)})")


def _build(command: list[str], source: str, library: Path) -> None:
    # Built aside and renamed, so that no process ever sees half a file.
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        text, built = Path(folder, "kernel.c"), Path(folder, "kernel.so")
        text.write_text(source)
        include = ["-I", jax.ffi.include_dir()]
        result = _run([*command, "-shared", *include, str(text), "-o", str(built), "-lm"])
        text.replace(library.with_suffix(".c"))
        if result.returncode or not built.exists():
            raise CompilerError(f"the C compiler {command[0]} failed ({_complaint(result)})")
        content = built.read_bytes()
        built.write_bytes(content + hashlib.sha256(content).digest())
        built.replace(library)


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
        )
    except OSError as error:
        raise CompilerError(f"the C compiler {command[0]} cannot run ({error.strerror})") from None


def _complaint(result: subprocess.CompletedProcess[str]) -> str:
    lines = result.stderr.splitlines() or [f"exit status {result.returncode}"]
    return next((line for line in lines if "error" in line), lines[0])


@contextlib.contextmanager
def _lock(path: Path) -> Iterator[None]:
    """Lets one process compile while the rest wait. Without locks they all do, just as safely."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError, ImportError):
            import fcntl

            fcntl.flock(stack.enter_context(path.open("a")), fcntl.LOCK_EX)
        yield


def _cache_folder() -> Path:
    folder = Path(
        os.environ.get("HALO_CACHE_DIR") or platformdirs.user_cache_dir("halo"), "kernels"
    )
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder.absolute()
    return _private_folder()


@functools.cache
def _private_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="halo-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
