"""Deepwave as a contender: its scalar propagator, which adds a PML around the model."""

import numpy as np
import torch
from deepwave import scalar
from turns import serve


class Deepwave:
    def __init__(self, problem: str, threads: str) -> None:
        torch.set_num_threads(int(threads))
        with np.load(problem) as arrays:
            given = {name: torch.from_numpy(each) for name, each in arrays.items()}
        layer, spacing, dt = int(given["layer"]), float(given["spacing"]), float(given["dt"])
        self.velocity = given["velocity"][layer:-layer, layer:-layer].clone().requires_grad_()
        self.observed = given["observed"].T
        a = (np.pi * (given["frequency"] * dt * torch.arange(len(given["observed"])) - 1.5)) ** 2
        ricker = ((1 - 2 * a) * torch.exp(-a)).float()
        self.settings = {
            "grid_spacing": spacing,
            "dt": dt,
            "source_amplitudes": -ricker[None, None] / spacing**2,  # it subtracts them, for a cell
            "source_locations": (given["source"][None] // spacing).long(),
            "receiver_locations": (given["receivers"][None] // spacing).long(),
            "accuracy": 4,
            "pml_width": layer,
            "pml_freq": float(given["frequency"]),
            "max_vel": float(given["fastest"]),
        }

    def _traces(self) -> torch.Tensor:
        return scalar(self.velocity, **self.settings).receiver_amplitudes[0]

    def forward(self, _steps: int) -> None:
        with torch.no_grad():
            self.traces = self._traces()

    def gradient(self, _steps: int) -> None:
        misfit = torch.sum((self._traces() - self.observed) ** 2)
        (self.slope,) = torch.autograd.grad(misfit, self.velocity)

    def save(self, path: str) -> None:
        np.savez(path, traces=self.traces.numpy().T, gradient=self.slope.numpy())


if __name__ == "__main__":
    serve(Deepwave)
