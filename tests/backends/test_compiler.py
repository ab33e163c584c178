"""The cache of compiled kernels, and what happens without a compiler."""

import errno
import logging
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import halo
from halo.backends.native import compiler

SOURCE = "int answer(void) { return 42; }"
MODEL = """
grid: {x: {cells: 8, extent: [0, 8], periodic: true}}
parameters: {rate: 2, λύση: 3}
fields: {salinity: {initial: 1}}
tendencies: {salinity: rate * λύση}
time: {scheme: euler, dt: 1, steps: 1}
"""


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    monkeypatch.setenv("HALO_CACHE_DIR", str(tmp_path))
    return tmp_path / "kernels"


@pytest.fixture
def model():
    Path("model.yaml").write_text(MODEL, encoding="utf-8")
    return halo.load("model.yaml")


def test_processes_that_race_compile_once(kernels, tmp_path, monkeypatch):
    slow = tmp_path / "slow-cc"
    slow.write_text(
        '#!/bin/sh\ncase "$*" in *-shared*) echo >>builds; sleep 1;; esac\nexec cc "$@"\n'
    )
    slow.chmod(stat.S_IRWXU)
    monkeypatch.setenv("CC", str(slow))
    script = f"from {compiler.__name__} import load; print(load({SOURCE!r}).answer())"
    racers = [
        subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) for _ in "abc"
    ]
    assert [racer.communicate(timeout=120)[0] for racer in racers] == [b"42\n"] * 3
    assert Path("builds").read_text() == "\n"


def test_a_truncated_library_is_built_again(kernels, tmp_path, monkeypatch):
    compiler.load(SOURCE)
    (library,) = kernels.glob("*.so")
    damaged = tmp_path / "other" / "kernels" / library.name  # this process has the first one mapped
    damaged.parent.mkdir(parents=True)
    damaged.write_bytes(library.read_bytes()[:2000])
    monkeypatch.setenv("HALO_CACHE_DIR", str(tmp_path / "other"))
    assert compiler.load(SOURCE).answer() == 42


def test_no_name_of_the_users_reaches_the_c_text(kernels, model):
    simulation = halo.Simulation(model, transport="serial", backend="native")
    state = simulation.advance(simulation.initial_state(), 1)
    assert simulation.gather(state)["salinity"].tolist() == [7] * 8
    texts = [path.read_text() for path in kernels.glob("*.c")]
    assert len(texts) > 1
    assert not any(name in text for name in ("salinity", "λύση") for text in texts)


def test_without_a_compiler_auto_says_why_in_one_line(model, monkeypatch, caplog):
    monkeypatch.setenv("CC", "no-such-compiler")
    with caplog.at_level(logging.WARNING, "halo"):
        assert halo.Simulation(model, transport="serial").backend == "xla"
    (line,) = caplog.text.splitlines()
    assert "no-such-compiler" in line
    with pytest.raises(halo.InputError, match="Install gcc or clang"):
        halo.Simulation(model, transport="serial", backend="native")


def fill_the_disk_under(folder, monkeypatch):
    write = Path.write_text

    def write_unless_full(path, *arguments, **keywords):
        if path.is_relative_to(folder):
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, *arguments, **keywords)

    monkeypatch.setattr(Path, "write_text", write_unless_full)


def test_a_full_cache_only_costs_a_compilation(kernels, monkeypatch):
    fill_the_disk_under(kernels, monkeypatch)
    assert compiler.load(SOURCE).answer() == 42
    assert not list(kernels.glob("*.so"))


def test_with_no_room_anywhere_the_error_says_what_to_do(kernels, monkeypatch):
    fill_the_disk_under("/", monkeypatch)
    with pytest.raises(halo.RunError, match=r"No space left.*HALO_CACHE_DIR"):
        compiler.load(SOURCE + "/* not built before */")
