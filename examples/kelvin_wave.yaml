# A coastal Kelvin wave runs once around a channel, with the wall on its right.
# Linear shallow water, from Bishnu's verification suite. `error` is measured against the exact wave.
name: kelvin_wave
dtype: float64

grid:
  y: {cells: 100, extent: [0, 5000e3], units: m, periodic: true}
  x: {cells: 100, extent: [0, 5000e3], units: m}

parameters: {g: 10, depth: 1000, f: 1e-4}

fields:
  eta: {at: h, units: m, initial: -depth * wave}
  u: {at: u, units: m s-1, boundary: {x: {dirichlet: 0}}}
  v: {at: v, units: m s-1, initial: c * wave}

define:
  c: sqrt(g * depth)
  phase: 2*pi * (y + c*t) / 5000e3
  wave: (1e-4 * sin(phase) + 2e-4 * sin(2*phase)) * exp(-x * f/c)

tendencies:
  eta: -depth * (diff(u, x) + diff(v, y))
  u: f * avg(v, x, y) - g * diff(eta, x)
  v: -f * avg(u, x, y) - g * diff(eta, y)

time: {scheme: rk4, dt: 200, end: 50e3, units: s}

output:
  every: 25
  series:
    volume: integral(eta)
    error: sqrt(mean((eta + depth * wave)**2))
