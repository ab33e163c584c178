"""Compiles C with the system's compiler, into a cache that many processes may share."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import functools
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import jax
import jaxlib.version
import platformdirs

from .toolchain import CompilerError, complaint, current_compiler, run_compiler


def load(source: str) -> ctypes.CDLL:
    """The library that `source` compiles to."""
    command, macros = current_compiler()
    identity = "\n".join([*command, jaxlib.version.__version__, macros])
    key = hashlib.sha256(f"{identity}\n{source}".encode()).hexdigest()[:32]
    with contextlib.suppress(OSError, CompilerError):  # the cache may be read-only or full
        return _load_from(_cache_folder(), key, command, source)
    try:
        return _load_from(_private_folder(), key, command, source)
    except OSError as error:
        raise CompilerError(
            f"a kernel cannot be built or loaded ({error}). "
            "Point HALO_CACHE_DIR at a folder that has room and allows programs to run"
        ) from None


def _load_from(folder: Path, key: str, command: list[str], source: str) -> ctypes.CDLL:
    library = folder / f"{key}.so"
    with contextlib.suppress(OSError):  # not built yet, or damaged
        return _open(library)
    folder.mkdir(parents=True, exist_ok=True)
    with _lock(library.with_suffix(".lock")):
        with contextlib.suppress(OSError):  # built by another process meanwhile
            return _open(library)
        _build(command, source, library)
    return _open(library)


def _open(library: Path) -> ctypes.CDLL:
    # Loading a truncated library would crash the process, so each ends with its own digest.
    content = library.read_bytes()
    if hashlib.sha256(content[:-32]).digest() != content[-32:]:
        raise OSError(f"{library} is damaged")
    return ctypes.CDLL(str(library))


def _build(command: list[str], source: str, library: Path) -> None:
    # Built aside and renamed, so that no process ever sees half a file.
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        text, built = Path(folder, "kernel.c"), Path(folder, "kernel.so")
        text.write_text(source)
        include = ["-I", jax.ffi.include_dir()]
        result = run_compiler([*command, "-shared", *include, str(text), "-o", str(built), "-lm"])
        text.replace(library.with_suffix(".c"))
        if result.returncode or not built.exists():
            raise CompilerError(f"the C compiler {command[0]} failed ({complaint(result)})")
        content = built.read_bytes()
        built.write_bytes(content + hashlib.sha256(content).digest())
        built.replace(library)


@contextlib.contextmanager
def _lock(path: Path) -> Iterator[None]:
    """Lets one process compile while the rest wait. Without locks they all do, just as safely."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError, ImportError):
            import fcntl

            fcntl.flock(stack.enter_context(path.open("a")), fcntl.LOCK_EX)
        yield


def _cache_folder() -> Path:
    cache = os.environ.get("HALO_CACHE_DIR") or platformdirs.user_cache_dir("halo")
    return Path(cache, "kernels").absolute()


@functools.cache
def _private_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="halo-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
