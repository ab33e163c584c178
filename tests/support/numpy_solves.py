"""How the NumPy oracle solves: it probes the equations for their matrix, and calls SuperLU."""

import ast
import itertools

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph
import scipy.sparse.linalg

PROBE = 2.0**30  # so large that the right side takes no digits from a coefficient


def solved(oracle, fields, item, t, stage_dt, advanced=(), advancing=()):
    """The unknowns of an item. The walls of `advanced` and `advancing` fields are a step on.

    Within `old`, only those of `advanced` are.
    """
    unknowns = Unknowns(oracle, {name: oracle.wet(name, fields, t) for name in item})
    texts = {name: residual_text(text) for name, text in item.items()}
    context = {"advanced": {*advanced, *advancing}, "before": (fields, advanced)}

    def residual(vector):
        trial = fields | unknowns.arrays(vector)
        return unknowns.vector(oracle.assigned(trial, texts, t, stage_dt=stage_dt, **context))

    right = -residual(np.zeros(unknowns.count))
    matrix = probed(lambda vector: (residual(PROBE * vector) + right) / PROBE, unknowns)
    return unknowns.arrays(solution(matrix, right, unknowns.volumes()))


def residual_text(solve):
    """The left side less the right, with the argument of each `old` in quotes."""
    equation = ast.parse(solve, mode="eval").body.args[0]
    for node in ast.walk(equation):
        if isinstance(node, ast.Call) and node.func.id == "old":
            node.args = [ast.Constant(ast.unparse(node.args[0]))]
    return ast.unparse(ast.BinOp(equation.left, ast.Sub(), equation.comparators[0]))


class Unknowns:
    """Numbers the points that have an equation: not land, pinned faces or copies on the fold."""

    def __init__(self, oracle, wet):
        self.oracle = oracle
        self.free = {name: points & ~self.dictated(name) for name, points in wet.items()}
        self.count = sum(points.sum() for points in self.free.values())

    def dictated(self, name):
        oracle, faces = self.oracle, self.oracle.location(name)
        points = np.zeros(oracle.shape, bool)
        if oracle.has_fold:
            points |= oracle.fold_images(faces)[2]
        points = points[oracle.inside(faces)]
        for axis in np.flatnonzero(faces):
            for side, rule in oracle.boundary(name).get(oracle.names[axis], {}).items():
                np.moveaxis(points, axis, 0)[0 if side == "low" else -1] |= "dirichlet" in rule
        return points

    def vector(self, arrays):
        return np.concatenate([arrays[name][points] for name, points in self.free.items()])

    def arrays(self, vector):
        arrays = {name: np.zeros(points.shape, vector.dtype) for name, points in self.free.items()}
        for name, points in self.free.items():
            arrays[name][points], vector = np.split(vector, [points.sum()])
        return arrays

    def padded(self, name, array):
        whole = np.zeros(self.oracle.shape, array.dtype)
        whole[self.oracle.inside(self.oracle.location(name))] = array
        return whole

    def volumes(self):
        """A point on the fold also has the half cell of its copy."""
        volumes = {}
        for name in self.free:
            faces = self.oracle.location(name)
            inside = self.oracle.inside(faces)
            own = self.padded(name, self.oracle.weights(faces)[inside])
            volumes[name] = self.oracle.back_across_fold(own, faces)[inside]
        return self.vector(volumes)

    def neighbours(self, reach):
        """A sparse matrix that joins each unknown to all those within so many indices."""
        oracle, rows, columns = self.oracle, [], []
        numbers = {
            name: oracle.mirrored(self.padded(name, array), oracle.location(name)).astype(int)
            for name, array in self.arrays(np.arange(1, self.count + 1)).items()
        }
        offsets = itertools.product(range(-reach, reach + 1), repeat=len(oracle.axes))
        for offset, other in itertools.product(offsets, numbers.values()):
            other = np.roll(other, offset, oracle.axes)
            seen = self.vector({n: other[oracle.inside(oracle.location(n))] for n in numbers})
            rows.append(np.flatnonzero(seen))
            columns.append(seen[seen > 0] - 1)
        rows, columns = np.concatenate(rows), np.concatenate(columns)
        return scipy.sparse.csr_array((np.ones(len(rows)), (rows, columns)), (self.count,) * 2)


def probed(product, unknowns):
    """The matrix of a linear function. One probe finds many columns that share no row."""
    check = np.random.default_rng(0).normal(size=unknowns.count)
    expected = product(check)
    for reach in (1, 2, 3):
        pattern = unknowns.neighbours(reach)
        colours = coloured((pattern.T @ pattern).tocsr())
        products = np.array([product(1.0 * (colours == n)) for n in range(colours.max() + 1)])
        rows, columns = pattern.nonzero()
        values = products[colours[columns], rows]
        matrix = scipy.sparse.csr_array((values, (rows, columns)), pattern.shape)
        if abs(matrix @ check - expected).max() <= 1e-12 * abs(expected).max():
            matrix.data[abs(matrix.data) < 1e-14 * abs(values).max()] = 0
            matrix.eliminate_zeros()
            return matrix
    raise AssertionError("the equations are not linear, or reach too far")


def coloured(conflicts):
    colours = np.full(conflicts.shape[0], -1)
    for n, others in enumerate(np.split(conflicts.indices, conflicts.indptr[1:-1])):
        taken = set(colours[others].tolist())
        colours[n] = next(colour for colour in itertools.count() if colour not in taken)
    return colours


def free_regions(matrix):
    """The connected regions in which a constant changes nothing."""
    count, labels = scipy.sparse.csgraph.connected_components(matrix, directed=False)
    is_held = abs(matrix.sum(axis=1)) > 1e-12 * abs(matrix).max()
    return [labels == n for n in range(count) if n not in labels[is_held]]


def solution(matrix, right, volumes):
    """In each free region the right side loses its mean, and a further equation sets the mean."""
    regions = free_regions(matrix)
    if not regions:
        return scipy.sparse.linalg.spsolve(matrix, right)
    size = abs(matrix).max() or 1
    members = scipy.sparse.csr_array(np.array(regions, float))
    means = scipy.sparse.csr_array([volumes * each / volumes[each].sum() for each in regions])
    balanced = np.r_[right - members.T @ (means @ right), np.zeros(len(regions))] / size
    bordered = scipy.sparse.block_array([[matrix / size, members.T], [means, None]], format="csc")
    values, imbalances = np.split(scipy.sparse.linalg.spsolve(bordered, balanced), [len(right)])
    assert abs(imbalances).max() <= 1e-9 * abs(right).max() / size, "there is no solution"
    return values
