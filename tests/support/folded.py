"""A small tripolar case for every transport. Its blocks along x are uneven, if there are three."""

import halo
from halo import testing

GRID = halo.Grid(
    y=halo.Axis(faces=[0, 1, 3, 3.5, 4.5], fold=True), x=halo.Axis(8, (0, 8), periodic=True)
)
FIELDS = {
    "u": halo.Field(at="u", boundary={"y": halo.Neumann("k * x")}),
    "v": halo.Field(at="v", boundary={"y": halo.Dirichlet("t")}),
}


def folds_and_transposes(transport, blocks):
    case = testing.Case(GRID, FIELDS, transport=transport, blocks=blocks, parameters={"k": 2.0})
    testing.equals_oracle(case)
    testing.passes_dot_product_test(case)
