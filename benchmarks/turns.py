"""Contenders are processes that wait, asleep, for their turn. Any interpreter can be one."""

import os
import pickle
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

PATIENCE = 900  # seconds
_ON_THIS_HOST = ["-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"]


class Contender:
    """Calls the methods of an object that `serve` holds in another process, or in several ranks.

    It is bound to the first `cores` of this process's cores, or with `from_last` to the last.
    """

    def __init__(
        self,
        script: str,
        arguments: Sequence[object],
        *,
        cores: int,
        ranks: int = 0,
        from_last: bool = False,
        python: str = sys.executable,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        command = [python, str(Path(__file__).with_name(script)), *map(str, arguments)]
        if ranks:
            launcher = str(Path(python).with_name("mpiexec"))
            command = [launcher, *_ON_THIS_HOST, "-n", str(ranks), *command]
        chosen = sorted(os.sched_getaffinity(0), reverse=from_last)[:cores]
        with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
            server.bind(address := f"{folder}/socket")
            server.listen()
            server.settimeout(60)
            settings = {"TURNS": address, "UCX_TLS": "self,sm", "MPIEXEC_TIMEOUT": "3600"}
            settings["PATH"] = f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}"
            self._process = subprocess.Popen(
                command,
                env={**os.environ, **settings, **(environment or {})},
                stdin=subprocess.DEVNULL,
                preexec_fn=lambda: os.sched_setaffinity(0, chosen),
            )
            self._sockets = [server.accept()[0] for _ in range(max(ranks, 1))]
        for each in self._sockets:
            each.settimeout(PATIENCE)
        self._streams = [each.makefile("rwb") for each in self._sockets]
        self._answers()  # it is ready

    def _answers(self) -> list[Any]:
        return [pickle.load(stream) for stream in self._streams]

    def _ask(self, method: str, *arguments: Any) -> list[Any]:
        for stream in self._streams:
            pickle.dump((method, arguments), stream)
            stream.flush()
        return self._answers()

    def call(self, method: str, *arguments: Any) -> Any:
        return next((r for r, _ in self._ask(method, *arguments) if r is not None), None)

    def seconds(self, method: str, *arguments: Any) -> float:
        return max(seconds for _, seconds in self._ask(method, *arguments))

    def __enter__(self) -> "Contender":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for each in (*self._streams, *self._sockets):
            each.close()
        try:
            self._process.wait(30)
        except subprocess.TimeoutExpired:
            self._process.kill()


class SideBySide:
    """Contenders that take a turn at the same time, and so show what the cores can give."""

    def __init__(self, *contenders: Contender) -> None:
        self._contenders = contenders

    def seconds(self, method: str, *arguments: Any) -> float:
        with ThreadPoolExecutor(len(self._contenders)) as pool:
            return max(pool.map(lambda each: each.seconds(method, *arguments), self._contenders))


def serve(build: Any) -> None:
    """The other side of a Contender. An array in an answer must be saved to a file instead."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(os.environ["TURNS"])
        stream, served, answer = connection.makefile("rwb"), build(*sys.argv[1:]), None
        while True:
            pickle.dump(answer, stream)
            stream.flush()
            try:
                method, arguments = pickle.load(stream)
            except EOFError:
                return
            began = time.perf_counter()
            answer = getattr(served, method)(*arguments), time.perf_counter() - began


def take_turns(
    calls: Mapping[Any, tuple[Any, str, int]], turns: int, warm_up: int = 1
) -> dict[Any, Any]:
    """Each contender's seconds a step, by turn. `calls` gives its method and number of steps.

    The first `warm_up` turns, which may compile, are not counted.
    """
    times: dict[Any, list[float]] = {name: [] for name in calls}
    for _ in range(warm_up + turns):
        for name, (contender, method, steps) in calls.items():
            times[name].append(contender.seconds(method, steps) / steps)
    return {name: np.array(each[warm_up:]) for name, each in times.items()}


def spread(ratios: Any, digits: int = 2) -> str:
    low, middle, high = (f"{r:.{digits}f}" for r in np.percentile(ratios, [0, 50, 100]))
    return f"{middle} ({low} to {high})"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))
