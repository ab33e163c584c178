"""The contenders of sparse_product.py. Each of their styles is a method that repeats x = A x."""

import ctypes
import functools
import os
import subprocess
import tempfile

import numpy as np
import scipy.sparse
from turns import serve

CSR_LOOP = """
#define PRODUCT(name, hint) \\
  void name(int n, const int *starts, const int *columns, const real *data, \\
            const real *x, real *y) { \\
    _Pragma("omp parallel for schedule(static)") for (int i = 0; i < n; i++) { \\
      real sum = 0; \\
      hint for (int k = starts[i]; k < starts[i + 1]; k++) sum += data[k] * x[columns[k]]; \\
      y[i] = sum; \\
    } \\
  }
PRODUCT(plain, )
PRODUCT(vectorised, _Pragma("omp simd reduction(+ : sum)"))
"""


class WithScipy:
    STYLES = ("calls",)

    def __init__(self, file, cores):
        self.problem, self.cores = dict(np.load(file)), int(cores)
        self.x = self.problem["x"]
        parts = tuple(self.problem[key] for key in ("data", "indices", "indptr"))
        self.matrix = scipy.sparse.csr_array(parts, shape=(len(self.x),) * 2)

    def styles(self):
        return self.STYLES

    def check(self, style):
        getattr(self, style)(2)
        tolerance = 200 * np.finfo(self.matrix.dtype).eps
        np.testing.assert_allclose(self.whole_result(), self.problem["expected"], rtol=tolerance)

    def whole_result(self):
        return np.asarray(self.result)

    def repeat(self, product, count):
        self.result = self.x
        for _ in range(count):
            self.result = product(self.result)

    def calls(self, count):
        self.repeat(self.matrix.__matmul__, count)


class WithC(WithScipy):
    STYLES = ("plain", "vectorised")

    def __init__(self, file, cores):
        super().__init__(file, cores)
        os.environ.update(OMP_NUM_THREADS=cores, OMP_PROC_BIND="true")
        real = "float" if self.x.dtype == np.float32 else "double"
        flags = ["-O3", "-march=native", "-fopenmp", "-shared", "-fPIC", f"-Dreal={real}"]
        with tempfile.TemporaryDirectory() as folder:
            command = [os.environ.get("CC", "cc"), *flags, "-x", "c", "-", "-o", f"{folder}/csr.so"]
            subprocess.run(command, input=CSR_LOOP, text=True, check=True)
            library = ctypes.CDLL(f"{folder}/csr.so")
        self.spare = [np.zeros_like(self.x), np.zeros_like(self.x)]
        for style in self.STYLES:
            product = functools.partial(self.product, getattr(library, style))
            setattr(self, style, functools.partial(self.repeat, product))

    def product(self, function, x):
        y = self.spare[x is self.spare[0]]
        arrays = (self.matrix.indptr, self.matrix.indices, self.matrix.data, x, y)
        function(len(y), *(ctypes.c_void_p(array.ctypes.data) for array in arrays))
        return y


class WithJax(WithScipy):
    STYLES = ("calls", "loop")

    def __init__(self, file, cores):
        import jax

        super().__init__(file, cores)
        jax.config.update("jax_enable_x64", bool(self.x.dtype == np.float64))
        self.compiled = jax.jit(self.product)
        self.looped = jax.jit(
            lambda a, x, count: jax.lax.fori_loop(0, count, lambda _, x: self.product(a, x), x)
        )

    def loop(self, count):
        self.result = self.looped(self.operator, self.x, count).block_until_ready()


class Automatic(WithJax):
    def __init__(self, file, cores):
        import jax

        super().__init__(file, cores)
        jax.config.update("jax_num_cpu_devices", self.cores)
        mesh = jax.sharding.Mesh(jax.devices(), "rows")
        self.split = jax.NamedSharding(mesh, jax.P("rows"))
        listed = self.matrix.tocoo()
        slack = (0, -listed.nnz % self.cores)
        self.operator = [
            jax.device_put(np.pad(each, slack), self.split)
            for each in (listed.row, listed.col, listed.data)
        ]
        self.x = jax.device_put(np.pad(self.x, (0, -len(self.x) % self.cores)), self.split)

    def product(self, operator, x):
        import jax

        rows, columns, data = operator
        y = jax.numpy.zeros_like(x).at[rows].add(data * x[columns])
        return jax.lax.with_sharding_constraint(y, self.split)

    def calls(self, count):
        self.repeat(lambda x: self.compiled(self.operator, x).block_until_ready(), count)

    def whole_result(self):
        return np.asarray(self.result)[: self.matrix.shape[0]]


class WithHalo(WithJax):
    STYLES = ("calls", "closure", "loop")

    def __init__(self, file, cores, transport, backend):
        import jax

        import halo

        super().__init__(file, cores)
        self.operator = halo.SparseOperator(
            self.matrix, transport=transport, blocks=self.cores, backend=backend
        )
        self.x = self.operator.scatter(self.x)
        self.closed = jax.jit(lambda x: self.operator @ x)

    def product(self, operator, x):
        return operator @ x

    def calls(self, count):
        self.repeat(self.operator.__matmul__, count)

    def closure(self, count):
        self.repeat(lambda x: self.closed(x).block_until_ready(), count)

    def whole_result(self):
        return self.operator.gather(self.result)


KINDS = {"scipy": WithScipy, "c": WithC, "automatic": Automatic, "halo": WithHalo}

if __name__ == "__main__":
    serve(lambda name, *arguments: KINDS[name](*arguments))
