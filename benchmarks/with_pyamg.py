"""pyamg as a contender: a V-cycle in its conjugate gradients, on a matrix of the wet cells only."""

import numpy as np
import pyamg
from basin import TOLERANCE, links
from pyamg.relaxation.smoothing import change_smoothers
from scipy import sparse
from turns import serve

METHODS = {
    "Ruge-Stuben": pyamg.ruge_stuben_solver,
    "smoothed aggregation": pyamg.smoothed_aggregation_solver,
}
SWEEPS = {"symmetric sweeps": ("symmetric", "symmetric"), "one sweep": ("forward", "backward")}
"""Those of Gauss and Seidel, before the coarser level and after it."""
# The coarsest matrix is singular, but for rounding errors that must not be inverted.
COARSEST = {"coarse_solver": ("pinv", {"rtol": 1e-8}), "max_coarse": 300}


class PyAMG:
    def __init__(self, problem: str) -> None:
        with np.load(problem) as arrays:
            self.wet, self.right = arrays["wet"], arrays["right"][arrays["wet"]]
        numbers = np.cumsum(self.wet, dtype=np.int32).reshape(self.wet.shape) - 1
        pairs = [(numbers[b][is_open], numbers[a][is_open]) for b, a, is_open in links(self.wet)]
        below, above = np.concatenate(pairs, axis=1)
        upper = sparse.csr_array((np.ones(below.size), (below, above)), [self.right.size] * 2)
        neighbours = upper + upper.T
        self.matrix = (sparse.diags_array(neighbours.sum(axis=1)) - neighbours).tocsr()
        self._hierarchies: dict[str, pyamg.MultilevelSolver] = {}

    def settings(self) -> list[str]:
        return [f"{method}, {sweeps}" for method in METHODS for sweeps in SWEEPS]

    def set_up(self, setting: str) -> None:
        method, sweeps = setting.split(", ")
        if method not in self._hierarchies:
            self._hierarchies[method] = METHODS[method](self.matrix, **COARSEST)
        self.levels = self._hierarchies[method]
        change_smoothers(self.levels, *(("gauss_seidel", {"sweep": s}) for s in SWEEPS[sweeps]))

    def solve(self, times: int) -> None:
        for _ in range(times):
            self.residuals: list[float] = []
            self.solution = self.levels.solve(
                self.right, tol=TOLERANCE, accel="cg", residuals=self.residuals
            )

    def save(self, path: str) -> None:
        solution = np.zeros(self.wet.shape)
        solution[self.wet] = self.solution
        np.savez(path, solution=solution, iterations=len(self.residuals) - 1)


if __name__ == "__main__":
    serve(PyAMG)
