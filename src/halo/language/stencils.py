"""The stencil operators, as graphs. They take their lengths and volumes from the grid."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from ..grid.grid import Grid, Location, flipped
from ..grid.measures import Measure, cell_volume, side_area, size
from ..grid.metrics import as_graph
from ..grid.topology import HIGH, LOW
from ..kernel.graph import Node, apply, constant
from .coasts import Coasts, Symmetry
from .shifts import shift_along, total
from .taps import Taps
from .weights import second_derivative_weights, staggered_weights, tail_sums

WeightsOfOrder = Callable[[int], Sequence[float]]
"""Gives the weights at 1/2, 3/2, ... for an order."""


def average(coasts: Coasts, node: Node, axis: int, to: Location, order: int) -> Node:
    if axis not in node.axes:
        return node
    taps = Taps(coasts, node, axis, to)

    def of_order(order: int) -> Node:
        weights = enumerate(staggered_weights(order, 0))
        return total(total(taps.pair(k)) * weight for k, weight in weights)

    return taps.noted(taps.widest(order, of_order), 1)


def derivative(coasts: Coasts, node: Node, axis: int, to: Location, order: int) -> Node:
    taps, length = Taps(coasts, node, axis, to), size(coasts.grid, to, [axis])
    if taps.wet_cells and not taps.to_faces and order > 2:
        # Lowering the order of each face's flux keeps what leaves one cell equal to what enters.
        taps, order = Taps(coasts, _equivalent_flux(taps, order), axis, to), 2
    return _difference(taps, length, order)


def _of_derivative(order: int) -> Sequence[float]:
    return staggered_weights(order, 1)


def _difference(
    taps: Taps, divisor: Measure, order: int = 2, weights_of: WeightsOfOrder = _of_derivative
) -> Node:
    """The weighted differences across each point, over a measure."""
    if taps.axis not in taps.node.axes:
        return constant(0)
    number = 1.0 if divisor.powers else divisor.number

    def of_order(order: int) -> Node:
        pairs = [(taps.pair(k), weight) for k, weight in enumerate(weights_of(order))]
        return total((above - below) * (weight / number) for (above, below), weight in pairs)

    result = taps.widest(order, of_order)
    if divisor.powers:
        result = result * taps.coasts.metric(Measure() / divisor, taps.to, taps.node)
    return taps.noted(result, -1)


def _equivalent_flux(taps: Taps, order: int) -> Node:
    """The values on faces whose plain difference is the derivative of this order."""
    flux = taps.node
    for width in range(1, order // 2):
        weights = enumerate(tail_sums(staggered_weights(2 * width + 2, 1))[1:], start=1)
        bends = ((taps.at(k) + taps.at(-k) - taps.node * 2) * weight for k, weight in weights)
        flux = apply("where", taps.reads_no_land(-width, width), taps.node + total(bends), flux)
    own = Symmetry(True, taps.coasts.sign(taps.node, taps.axis))
    return taps.coasts.noted(flux, taps.axis, own)


def _net(coasts: Coasts, node: Node, axis: int, to: Location, span: Measure, cell: Measure) -> Node:
    """The difference of `node` times the `span` that it crosses, over the size of the `cell`."""
    grid, varying = coasts.grid, span.part_along(coasts.grid, axis)
    divisor = cell / (span / varying)
    if not span.powers and not cell.powers:
        divisor = size(grid, to, [axis])  # the same number, rounded as `diff` rounds it
    weighed = node * as_graph(grid, varying, flipped(to, axis))
    return _difference(Taps(coasts, weighed, axis, to), divisor)


def divergence(coasts: Coasts, fluxes: Mapping[int, Node], to: Location) -> Node:
    """The net flux over the volume. Each flux is half a cell from `to`, along its own axis."""
    grid, volume = coasts.grid, cell_volume(coasts.grid, to)
    return total(
        _net(coasts, flux, axis, to, side_area(grid, flipped(to, axis), axis), volume)
        for axis, flux in fluxes.items()
    )


def curl(coasts: Coasts, components: Mapping[int, Node], to: Location) -> Node:
    """The circulation over the area. Each component is half a cell away along the other's axis."""
    grid, (first, second) = coasts.grid, components
    area = size(grid, to, [first, second])

    def of_sides(along: int, across: int) -> Node:
        length = size(grid, flipped(to, across), [along])
        return _net(coasts, components[along], across, to, length, area)

    return of_sides(second, first) - of_sides(first, second)


def cells_differ_along(grid: Grid, location: Location, axis: int) -> bool:
    """Whether neighbours along an axis differ in length, in volume or in the area between them."""
    return any(axis in each.axes(grid) for each in _measures_along(grid, location, axis))


def _measures_along(grid: Grid, location: Location, axis: int) -> tuple[Measure, Measure, Measure]:
    between = flipped(location, axis)
    return size(grid, between, [axis]), side_area(grid, between, axis), cell_volume(grid, location)


def laplacian(coasts: Coasts, node: Node, at: Location, axes: Sequence[int], order: int) -> Node:
    # Summed for each distance apart, the terms share their weights and form no long chain.
    grid, by_distance = coasts.grid, defaultdict(list, {1: list[Node]([constant(0)])})
    for axis in (axis for axis in axes if axis in node.axes):
        length, area, volume = _measures_along(grid, at, axis)
        taps = Taps(coasts, node, axis, flipped(at, axis))
        if taps.wet_cells or cells_differ_along(grid, at, axis):
            slope = _difference(taps, length, order, _of_second_derivative)
            by_distance[1].append(divergence(coasts, {axis: slope}, at))
            continue
        squared = length * (volume / area if volume.powers else length)
        for k, weight in enumerate(second_derivative_weights(order), start=1):
            # Differences come first, so that a constant gives zero whatever the weights round to.
            factor = as_graph(grid, Measure(weight) / squared, at)
            by_distance[k].append((taps.at(k) + taps.at(-k) - node * 2) * factor)
    return total([total(terms) for terms in by_distance.values()])


def _of_second_derivative(order: int) -> Sequence[float]:
    """The weights of the slope whose plain difference is the second derivative of this order."""
    return tail_sums(second_derivative_weights(order))


def shifted(coasts: Coasts, node: Node, location: Location, axis: int, steps: int) -> Node:
    """The value so many points away. Beyond a coast, that is the ghost of a wall."""
    grid, on_faces = coasts.grid, location[axis]
    if axis not in node.axes or not coasts.wet(node, location):
        return shift_along(grid, node, axis, steps)
    for _ in range(abs(steps)):
        taps = Taps(coasts, node, axis, flipped(location, axis))
        if on_faces:
            land, step, cell = (HIGH, 1, 0) if steps > 0 else (LOW, -1, -1)
            ghost = coasts.beyond(node, axis, land, step)
            moved = apply("where", taps.are_wet(cell, cell), taps.at(step), ghost)
        else:
            above, below = taps.pair()
            moved = shift_along(grid, above, axis, 1) if steps > 0 else below
        node = coasts.noted(moved, axis, Symmetry(on_faces))
    return node
