# Wind spins up an ocean basin, and the return flow crowds against the western wall.
# Linear, with the parameters of the MITgcm barotropic gyre tutorial.
name: munk_gyre
dtype: float64

grid:
  y: {cells: 60, extent: [0, 1200e3], units: m}
  x: {cells: 240, extent: [0, 1200e3], units: m}

parameters:
  g: 0.05  # the steady flow does not depend on g, and a small one allows a long step
  depth: 5000
  f0: 1e-4
  beta: 1e-11
  nu: 400
  rho: 1000
  stress: 0.1

fields:
  eta: {at: h, units: m}
  u: {at: u, units: m s-1, boundary: {x: no_slip, y: free_slip}}
  v: {at: v, units: m s-1, boundary: {x: no_slip, y: free_slip}}

define:
  f: f0 + beta * y
  ramp: 1 - exp(-(t / 1e7)**2)  # a sudden wind would set the basin ringing for years
  wind: -ramp * stress * cos(pi * y/1200e3) / (rho * depth)

updates:
  - u: u + dt * (avg(f * avg(v, x), y) - g * diff(eta, x) + nu * laplacian(u) + wind)
  - v: v + dt * (-f * avg(u, x, y) - g * diff(eta, y) + nu * laplacian(v))
  - eta: eta - dt * depth * (diff(u, x) + diff(v, y))

time: {dt: 288, end: 62208e3, units: s}  # 720 days

output: {every: 9000}
