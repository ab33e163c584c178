"""Runs the jet on two hosts, which are network namespaces joined by one link.

First with mpi4jax over TCP, then with shard_map under jax.distributed. Each result must equal the
serial one bit for bit, and the link must have carried the halos. It needs Linux and root.
"""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import xarray

HERE = Path(__file__).resolve().parent
MODEL = HERE.parents[1] / "examples" / "shallow_water.yaml"
NY, NX, STEPS = 45, 91, 300
SETTINGS = {"grid.y.cells": NY, "grid.x.cells": NX, "time.steps": STEPS, "output.every": 100}
# Each step, a row of h, u and v must cross from one host to the other.
LEAST_BYTES = STEPS * NX * 3 * 4
HOSTS = {f"10.77.0.{n}": f"halo-{os.getpid()}-{n}" for n in (1, 2)}
FIRST, SECOND = HOSTS
LINK, SECONDS = "link0", 300


def ip(*arguments):
    return subprocess.run(["ip", *arguments], check=True, capture_output=True, text=True).stdout


def link_on(host):
    return json.loads(ip("-n", HOSTS[host], "-json", "-stats", "link", "show", LINK))[0]


@contextlib.contextmanager
def network():
    with contextlib.ExitStack() as stack:
        try:
            for namespace in HOSTS.values():
                ip("netns", "add", namespace)
                stack.callback(remove, namespace)
            peer = ("peer", "name", LINK, "netns", HOSTS[SECOND])
            ip("-n", HOSTS[FIRST], "link", "add", LINK, "type", "veth", *peer)
        except subprocess.CalledProcessError as error:
            sys.exit(
                f"NOT RUN: this machine refuses network namespaces: {error.stderr.strip()}\n"
                "The multi-host test needs root on Linux, and in a container, privileges."
            )
        for address, namespace in HOSTS.items():
            ip("-n", namespace, "address", "add", f"{address}/24", "dev", LINK)
            for device in ("lo", LINK):
                ip("-n", namespace, "link", "set", device, "up")
        deadline = time.monotonic() + 10
        while any(link_on(host)["operstate"] != "UP" for host in HOSTS):
            assert time.monotonic() < deadline, "the link did not come up"
            time.sleep(0.1)
        yield


def remove(namespace):
    for process in ip("netns", "pids", namespace).split():  # left by a time-out
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(process), 9)
    ip("netns", "delete", namespace)


def on(host, *command):
    """Each host is named by its address, so that nothing needs a name server."""
    named = ("unshare", "--uts", "sh", "-c", f'hostname {host} && exec "$@"', "sh")
    return ["ip", "netns", "exec", HOSTS[host], *named, *map(str, command)]


def halo_run(output, *options):
    settings = [part for key, value in SETTINGS.items() for part in ("--set", f"{key}={value}")]
    return [sys.executable, "-m", "halo", "run", MODEL, "--output", output, *settings, *options]


def with_mpi(output):
    remote = Path("remote_shell").absolute()  # called as ssh would be: -x HOST COMMAND...
    remote.write_text(f'#!/bin/sh\nshift 2\nexec {shlex.join(on(SECOND, "sh", "-c"))} "$*"\n')
    remote.chmod(0o755)
    mpiexec = [Path(sysconfig.get_path("scripts"), "mpiexec"), "-launcher", "ssh"]
    mpiexec += ["-launcher-exec", remote, "-localhost", FIRST, "-hosts", f"{FIRST},{SECOND}"]
    settings = {"UCX_TLS": "self,tcp", "UCX_NET_DEVICES": LINK, "MPIEXEC_TIMEOUT": str(SECONDS)}
    command = on(FIRST, *mpiexec, "-n", 2, *halo_run(output, "--blocks", "y=2"))
    subprocess.run(
        command,
        env=os.environ | settings,
        stdin=subprocess.DEVNULL,
        timeout=SECONDS + 30,
        check=True,
    )


def with_jax_distributed(output):
    direct = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    script = (sys.executable, HERE / "distributed_jet.py", f"{FIRST}:7000")
    processes = [
        subprocess.Popen(on(host, *script, number, MODEL, json.dumps(SETTINGS), output), env=direct)
        for number, host in enumerate(HOSTS)
    ]
    assert [process.wait(SECONDS) for process in processes] == [0, 0]


def main():
    if missing := [tool for tool in ("ip", "unshare", "hostname") if not shutil.which(tool)]:
        sys.exit(f"NOT RUN: the multi-host test needs Linux, with {missing[0]} on the PATH.")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), network():
        os.environ["HALO_CACHE_DIR"] = os.path.join(folder, "cache")
        subprocess.run(
            halo_run("serial.zarr", "--transport", "serial"), check=True, timeout=SECONDS
        )
        serial = xarray.load_dataset("serial.zarr", engine="zarr")
        assert abs(serial.v[-1]).max() > 0.01, "the jet did not move"
        for run in (with_mpi, with_jax_distributed):
            before, output = link_on(FIRST)["stats64"]["tx"]["bytes"], f"{run.__name__}.zarr"
            run(output)
            sent = link_on(FIRST)["stats64"]["tx"]["bytes"] - before
            assert sent >= LEAST_BYTES, f"only {sent} bytes crossed the link"
            xarray.testing.assert_equal(xarray.load_dataset(output, engine="zarr"), serial)
            print(f"{run.__name__}: equal to the serial run, with {sent} bytes sent over the link")
    print("multihost: 2 passed, 0 failed")


if __name__ == "__main__":
    main()
