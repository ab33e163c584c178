"""One of two processes under jax.distributed, each with two devices. two_hosts.py starts them."""

import json
import sys

import jax

import halo
from halo import testing

coordinator, number, model_file, settings, output = sys.argv[1:]
jax.config.update("jax_num_cpu_devices", 2)
jax.distributed.initialize(coordinator, 2, int(number), cluster_detection_method="deactivate")

model = halo.load(model_file, json.loads(settings))
halo.Simulation(model, transport="shard_map", blocks={"y": 2, "x": 2}).run(output)

domain = halo.Domain(model.grid, model.fields, transport="shard_map", blocks=2)
assert domain.process == int(number)
assert testing.check(domain, examples=2) == 2
