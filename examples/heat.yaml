# Heat in a cube, with Dirichlet, Neumann and Robin walls that change in time.
# The source and the walls are made to fit `exact`, against which `error` is measured.
name: heat
dtype: float64

grid:
  z: {cells: 32, extent: [0, 1]}
  y: {cells: 32, extent: [0, 1]}
  x: {cells: 32, extent: [0, 1]}

parameters: {kappa: 0.1, transfer: 2}

fields:
  T:
    initial: exact
    boundary:
      x: {dirichlet: exact}
      south: {neumann: -slope_y}
      north: {neumann: slope_y}
      bottom: {robin: {a: transfer, b: 1, value: transfer * exact - slope_z}}
      top: {robin: {a: transfer, b: 1, value: transfer * exact + slope_z}}

define:
  phase: 3*x + 2*y - 4*t
  exact: sin(phase) * exp(-z)
  slope_y: 2 * cos(phase) * exp(-z)
  slope_z: -exact
  source: -4 * cos(phase) * exp(-z) + 12 * kappa * exact

tendencies:
  T: kappa * laplacian(T) + source

time: {scheme: rk3, dt: 1e-3, end: 1}

output:
  every: 100
  series:
    error: sqrt(mean((T - exact)**2))
