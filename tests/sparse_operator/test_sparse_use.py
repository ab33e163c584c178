"""What an operator accepts, what it compiles to, and what it refuses."""

import math
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import halo


def five_point(side):
    line = scipy.sparse.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(side, side))
    matrix = scipy.sparse.kronsum(line, line, "csr")
    matrix.data = np.random.default_rng(0).normal(size=matrix.nnz)
    return matrix


def product(operator, x):
    return operator.gather(operator @ operator.scatter(x))


@pytest.mark.parametrize("backend", ["native", "xla"])
def test_only_the_halo_travels(backend):
    operator = halo.SparseOperator(five_point(10), transport="shard_map", blocks=3, backend=backend)

    def there_and_back(operator, x):
        y, backward = jax.vjp(operator.__matmul__, x)
        return operator.T @ y + backward(x)[0]

    text = jax.jit(there_and_back).lower(operator, operator.scatter(1.0)).compile().as_text()
    assert not re.search("all-gather|all-reduce|all-to-all|reduce-scatter", text)
    assert re.findall(r"f64\[(\d+)\]\S* collective-permute\(", text) == ["10"] * 6
    assert ("custom_call_target" in text) == (backend == "native")


def test_a_jitted_function_copies_neither_the_vector_nor_a_matrix_that_it_closes_over():
    matrix, x = five_point(200), np.random.default_rng(1).normal(size=40_000)
    operator = halo.SparseOperator(matrix, transport="shard_map", blocks=3, backend="native")
    scattered = operator.scatter(x)
    compiled = jax.jit(lambda x: operator @ x).lower(scattered).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < x.nbytes / 3 / 4
    assert_allclose(operator.gather(compiled(scattered)), matrix @ x, atol=1e-12)
    gradient = jax.jit(jax.grad(lambda x: operator.dot(x, operator @ x)))(scattered)
    assert_allclose(operator.gather(gradient), matrix @ x + matrix.T @ x, atol=1e-12)


def test_the_native_product_and_the_dot_product_have_the_same_bits_on_any_split():
    random = np.random.default_rng(2)
    matrix = scipy.sparse.random_array((90, 90), density=0.35, dtype=np.float32, rng=random)
    x = random.normal(size=90).astype(np.float32)
    whole = halo.SparseOperator(matrix, transport="serial", backend="native")
    split = halo.SparseOperator(matrix, blocks=4, reorder=True, backend="native")
    assert_array_equal(product(split, x), product(whole, x), strict=True)
    a, b = random.normal(size=(2, 20, 90))
    for operator in (whole, split):
        found = operator.dot(operator.scatter(a), operator.scatter(b))
        assert_array_equal(found, [math.fsum(row) for row in a * b])


def test_columns_too_far_apart_for_sixteen_bits():
    random = np.random.default_rng(3)
    matrix = scipy.sparse.random_array((40, 200_000), density=1.5e-4, rng=random)
    matrix += scipy.sparse.eye_array(40, 200_000) + scipy.sparse.eye_array(40, 200_000, k=2)
    operator = halo.SparseOperator(matrix, transport="serial", backend="native")
    x, y = random.normal(size=200_000), random.normal(size=40)
    assert_allclose(product(operator, x), matrix @ x, atol=1e-12)
    assert_allclose(operator.gather(operator.scatter(y) @ operator), y @ matrix, atol=1e-12)


def test_reordering_cuts_the_halo():
    def ghosts(matrix, **settings):
        operator = halo.SparseOperator(matrix, transport="serial", blocks=2, **settings)
        return int(re.search(r"ghosts: (\d+)", operator.describe())[1])

    shuffle = np.random.default_rng(4).permutation(400)
    shuffled = five_point(20)[shuffle][:, shuffle]
    assert ghosts(shuffled, partition=shuffle // 200) == 40
    for matrix in (shuffled, shuffled[:390]):
        assert ghosts(matrix) > 300
        assert ghosts(matrix, reorder=True) <= 60


def test_a_vector_in_another_order_is_refused():
    shuffle, x = np.random.default_rng(5).permutation(16), np.arange(16.0)
    stiffness, mass = five_point(4)[shuffle][:, shuffle], scipy.sparse.diags_array(x)

    def operators(**split):
        return [halo.SparseOperator(each, blocks=2, **split) for each in (stiffness, mass)]

    first, second = operators(reorder=True)
    for vector in (jnp.asarray(x), second.scatter(x)):
        with pytest.raises(halo.InputError, match="split and ordered alike"):
            first @ vector
    first, second = operators(partition=shuffle // 8)
    assert_allclose(first.gather(second @ (first @ first.scatter(x))), x * (stiffness @ x))


def test_every_format_and_kind_of_number():
    dense, x = np.array([[1, 0, 2], [0, 3, 0]]), np.array([1, 2, 3])
    formats = [f"{name}_array" for name in ("csc", "bsr", "dia", "dok", "lil")] + ["csr_matrix"]
    dtypes = [bool, np.int8, np.float32, np.longdouble, np.complex64, np.uint64]
    for name, dtype in zip(formats, dtypes, strict=True):
        matrix = getattr(scipy.sparse, name)(dense.astype(dtype))
        operator = halo.SparseOperator(matrix, transport="serial")
        assert_array_equal(product(operator, x), dense.astype(dtype) @ x)
    assert_array_equal(product(operator, 1j * x), dense @ (1j * x))


@pytest.mark.parametrize("backend", ["native", "xla"])
@pytest.mark.parametrize("shape", [(3, 3), (0, 2)])
def test_a_matrix_with_no_entries(shape, backend):
    matrix = scipy.sparse.csr_array(shape)
    operator = halo.SparseOperator(matrix, blocks=2, reorder=True, backend=backend)
    assert_array_equal(product(operator.with_entries([]), np.ones(shape[1])), np.zeros(shape[0]))


def test_the_dot_product_and_its_gradient_ignore_the_slack():
    operator = halo.SparseOperator(scipy.sparse.eye_array(3), blocks=2)
    inverse = 1 / operator.scatter([1.0, 2.0, 4.0])
    value, gradient = jax.jit(jax.value_and_grad(operator.dot))(operator.scatter(1.0), inverse)
    assert value == 1.75
    assert np.isfinite(gradient).all()


def with_column(column, layout):
    matrix = scipy.sparse.eye_array(3, format=layout)
    (matrix.col if layout == "coo" else matrix.indices)[1] = column
    return matrix


WIDE, SQUARE = scipy.sparse.eye_array(5, 6), scipy.sparse.eye_array(3)


@pytest.mark.parametrize(
    ("matrix", "settings", "message"),
    [
        (np.eye(3), {}, "expected a SciPy sparse matrix, not ndarray"),
        (scipy.sparse.coo_array(np.ones(3)), {}, "two dimensions"),
        (with_column(3, "coo"), {}, "has 3 at position 1, which is out of range"),
        (with_column(-1, "csr"), {}, "out of range"),
        (with_column(7, "csc"), {}, "out of range"),
        (SQUARE, {"blocks": 0}, "blocks: "),
        (SQUARE, {"blocks": {"x": 2}}, "blocks: "),
        (SQUARE, {"transport": "serail"}, "Did you mean 'serial'"),
        (SQUARE, {"backend": "c"}, "unknown back end"),
        (SQUARE, {"partition": [0, 1]}, "2 owners for 3 rows"),
        (SQUARE, {"partition": [0, 1, 2], "blocks": 2}, "has 2 at position 2"),
        (SQUARE, {"partition": [0.0, 1.0, 1.0]}, "list of integers"),
        (SQUARE, {"partition": ([0, 0, 1], [0, 1, 1])}, "the same owners"),
        (SQUARE, {"partition": [[0], [1, 2], []]}, "ragged"),
        (WIDE, {"partition": [0] * 5}, "a pair of arrays"),
    ],
)
def test_a_wrong_matrix_or_split_is_refused(matrix, settings, message):
    with pytest.raises(halo.InputError, match=message):
        halo.SparseOperator(matrix, **settings)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda a: a.scatter(np.ones(4)), r"shape \(4,\), and the matrix has \(5, 6\)"),
        (lambda a: a.scatter(np.ones((6, 2))), "Put any others first"),
        (lambda a: a.scatter(["a"] * 6), "must hold numbers"),
        (lambda a: a @ np.ones(6), "expected a scattered vector"),
        (lambda a: a @ jnp.ones(4), "a scattered one's ends in"),
        (lambda a: a @ a.scatter(np.ones(5)), "Did you mean operator.T"),
        (lambda a: a.dot(a.scatter(np.ones(5)), a.scatter(np.ones(6))), "5 and 6 entries"),
        (lambda a: a.dot(*(a.scatter(np.ones((n, 5))) for n in (2, 3))), "leading dimensions"),
        (lambda a: a.with_entries(np.ones(6)), "the matrix has 5"),
        (lambda a: jax.jit(a.gather)(a.scatter(np.ones(5))), "cannot run under jit"),
    ],
)
def test_a_wrong_vector_is_refused(mistake, message):
    with pytest.raises(halo.InputError, match=message):
        mistake(halo.SparseOperator(WIDE, blocks=3))
