"""hypre as a contender: a cycle of PFMG in its conjugate gradients, called through ctypes."""

import ctypes
from ctypes import byref, c_double, c_int, c_void_p

import numpy as np
from basin import TOLERANCE, links
from turns import serve

# All use Galerkin coarse matrices and Jacobi's smoother. Red-black smoothing needs the other kind
# of coarse matrix, which takes several times as many iterations with a coast.
SETTINGS = {
    "one sweep, skipping levels": {"NumPreRelax": 1, "NumPostRelax": 1, "SkipRelax": 1},
    "two sweeps, skipping levels": {"NumPreRelax": 2, "NumPostRelax": 2, "SkipRelax": 1},
    "one sweep": {"NumPreRelax": 1, "NumPostRelax": 1, "SkipRelax": 0},
    "two sweeps": {"NumPreRelax": 2, "NumPostRelax": 2, "SkipRelax": 0},
}


LAND = 1e-10
"""The diagonal on land. With 1 there, coarse matrices are poor, and a solve is 3 times slower."""


def integers(values):
    return (c_int * len(values))(*values)


class Hypre:
    def __init__(self, problem: str, library: str) -> None:
        self.library = ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
        self.library.MPI_Init(None, None)
        self.world = self.library.ompi_mpi_comm_world  # Open MPI's MPI_COMM_WORLD
        self.call("Initialize")
        with np.load(problem) as arrays:
            self.wet, right = arrays["wet"], arrays["right"]
        # hypre's first axis is NumPy's last.
        self.box = integers([0] * right.ndim), integers([n - 1 for n in right.shape[::-1]])
        self.grid = self.create("Grid", self.world, right.ndim)
        self.call("StructGridSetExtents", self.grid, *self.box)
        self.call("StructGridAssemble", self.grid)
        self.matrix = self._matrix()
        self.right, self.solution = self._vector(right), self._vector(np.zeros_like(right))

    def call(self, name: str, *arguments) -> None:
        if status := getattr(self.library, f"HYPRE_{name}")(*arguments):
            raise SystemExit(f"HYPRE_{name} failed with status {status}")

    def create(self, kind: str, *arguments) -> c_void_p:
        made = c_void_p()
        self.call(f"Struct{kind}Create", *arguments, byref(made))
        return made

    def _matrix(self) -> c_void_p:
        """The diagonal and the lower half, which is all that hypre stores of a symmetric matrix."""
        ndim = self.wet.ndim
        values = np.zeros((*self.wet.shape, ndim + 1))
        diagonal = values[..., ndim]
        for axis, (below, above, is_open) in enumerate(links(self.wet)):
            values[..., axis][above] -= is_open
            diagonal[below] += is_open
            diagonal[above] += is_open
        diagonal[~self.wet] = LAND
        stencil = self.create("Stencil", ndim, ndim + 1)
        for entry, offset in enumerate(-np.eye(ndim + 1, ndim, dtype=int)):
            self.call("StructStencilSetElement", stencil, entry, integers(offset[::-1]))
        matrix = self.create("Matrix", self.world, self.grid, stencil)
        self.call("StructMatrixSetSymmetric", matrix, 1)
        self.call("StructMatrixInitialize", matrix)
        entries = ndim + 1, integers(range(ndim + 1))
        self.call("StructMatrixSetBoxValues", matrix, *self.box, *entries, values.ctypes)
        self.call("StructMatrixAssemble", matrix)
        return matrix

    def _vector(self, values: np.ndarray) -> c_void_p:
        vector = self.create("Vector", self.world, self.grid)
        self.call("StructVectorInitialize", vector)
        self.call("StructVectorSetBoxValues", vector, *self.box, values.ctypes)
        self.call("StructVectorAssemble", vector)
        return vector

    def settings(self) -> list[str]:
        return list(SETTINGS)

    def set_up(self, setting: str) -> None:
        cycle = self.create("PFMG", self.world)
        for option, value in (SETTINGS[setting] | {"MaxIter": 1, "Tol": c_double(0)}).items():
            self.call(f"StructPFMGSet{option}", cycle, value)
        self.call("StructPFMGSetZeroGuess", cycle)
        self.solver = self.create("PCG", self.world)
        for option, value in {"MaxIter": 200, "Tol": c_double(TOLERANCE), "TwoNorm": 1}.items():
            self.call(f"StructPCGSet{option}", self.solver, value)
        functions = self.library.HYPRE_StructPFMGSolve, self.library.HYPRE_StructPFMGSetup
        self.call("StructPCGSetPrecond", self.solver, *functions, cycle)
        self.call("StructPCGSetup", self.solver, self.matrix, self.right, self.solution)

    def solve(self, times: int) -> None:
        for _ in range(times):
            self.call("StructVectorSetConstantValues", self.solution, c_double(0))
            self.call("StructPCGSolve", self.solver, self.matrix, self.right, self.solution)

    def save(self, path: str) -> None:
        solution, iterations = np.empty(self.wet.shape), c_int()
        self.call("StructVectorGetBoxValues", self.solution, *self.box, solution.ctypes)
        self.call("StructPCGGetNumIterations", self.solver, byref(iterations))
        np.savez(path, solution=solution, iterations=iterations.value)


if __name__ == "__main__":
    serve(Hypre)
