"""Limits on cores and memory, read from imitations of /proc and /sys/fs/cgroup."""

import os
from pathlib import Path

import pytest
from support.short_runs import COUNTER, model

import halo
from halo.parallel import resources

GIB = 2**30
# For each: /proc/self/cgroup, the mounts as (root, folder, type, options), and the files.
# All allow 2.5 cores and 1 GiB.
LIMITED = {
    "version 2, limited by an ancestor": (
        "0::/slurm/job/step/task",
        [("/", "tree", "cgroup2", "rw")],
        {
            "tree/slurm/job/cpu.max": "250000 100000",
            "tree/slurm/job/memory.max": GIB,
            "tree/slurm/job/step/cpu.max": "800000 100000",
            "tree/slurm/job/step/memory.max": 4 * GIB,
            "tree/slurm/job/step/task/cpu.max": "max 100000",
            "tree/slurm/job/step/task/memory.max": "max",
            "tree/slurm/other/cpu.max": "100000 100000",
            "tree/slurm/other/memory.max": 1,
        },
    ),
    "version 2, in a container": (
        "0::/",
        [("/", "tree", "cgroup2", "rw")],
        {"tree/cpu.max": "250000 100000", "tree/memory.max": GIB},
    ),
    "version 1, beside an empty version 2": (
        "5:cpuset:/other\n4:memory:/job/step\n3:cpu,cpuacct:/job\n0::/",
        [
            ("/", "cpuset", "cgroup", "rw,cpuset"),
            ("/", "memory", "cgroup", "rw,memory"),
            ("/", "cpu,cpuacct", "cgroup", "rw,cpu,cpuacct"),
            ("/", "unified", "cgroup2", "rw"),
        ],
        {
            "cpu,cpuacct/cpu.cfs_quota_us": -1,
            "cpu,cpuacct/cpu.cfs_period_us": 100000,
            "cpu,cpuacct/job/cpu.cfs_quota_us": 125000,
            "cpu,cpuacct/job/cpu.cfs_period_us": 50000,
            "memory/job/memory.limit_in_bytes": GIB,
            "memory/job/step/memory.limit_in_bytes": 9223372036854771712,
        },
    ),
    "version 1, of which a container mounts its own part": (
        "4:memory:/docker/abc/inner\n3:cpu:/docker/abc",
        [
            ("/docker/abc", "memory", "cgroup", "rw,memory"),
            ("/docker/abc", "cpu", "cgroup", "rw,cpu"),
        ],
        {
            "cpu/cpu.cfs_quota_us": 250000,
            "cpu/cpu.cfs_period_us": 100000,
            "memory/inner/memory.limit_in_bytes": GIB,
        },
    ),
}


@pytest.fixture(autouse=True)
def host_of_64_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(resources, "_PROCESS", Path("proc").absolute())


@pytest.mark.parametrize(("memberships", "mounts", "files"), LIMITED.values(), ids=LIMITED)
def test_the_tightest_enclosing_cgroup_limits_cores_and_memory(memberships, mounts, files):
    lines = ["22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw"] + [
        f"30 22 0:9 {root} {Path(folder).absolute()} rw shared:4 - {kind} {kind} {options}"
        for root, folder, kind, options in mounts
    ]
    proc = {"proc/cgroup": memberships, "proc/mountinfo": "\n".join(lines)}
    for name, text in (files | proc).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{text}\n")
    assert resources.usable_cores() == 3
    large = model(COUNTER, grid={name: {"cells": 20_000, "extent": [0, 1]} for name in "yx"})
    with pytest.raises(halo.InputError, match=r"cgroup on .* has 1\.0 GiB"):
        halo.Simulation(large, transport="serial", backend="xla")


def test_without_cgroups_the_host_is_the_limit():
    assert resources.usable_cores() == 64
    assert list(resources.memory_limits()) == [None]
