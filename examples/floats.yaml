# Floats drift in the jet of shallow_water.yaml, and each carries its potential vorticity along.
name: floats

grid:
  y: {cells: 180, extent: [0, 900e3], units: m}
  x: {cells: 360, extent: [0, 1800e3], units: m, periodic: true}

parameters:
  g: 9.81
  depth: 100
  f0: 2e-4
  beta: 2e-11
  nu: 200
  jet_speed: 10
  jet_centre: 450e3
  jet_width: 36e3

fields:
  h:
    at: h
    units: m
    initial: depth + balanced_height + 0.2 * sin(10*pi * x/1800e3) * cos(8*pi * y/900e3)
    boundary: {y: {neumann: 0}}
  u:
    at: u
    units: m s-1
    initial: jet_speed * exp(-s**2)
    boundary: {y: free_slip}
  v:
    at: v
    units: m s-1
    boundary: {y: free_slip}

points:
  floats:  # released on a line across the jet
    x: 180e3
    y: {from: 370e3, to: 530e3, count: 33}
    velocity: {x: u, y: v}

define:
  s: (y - jet_centre) / jet_width
  balanced_height: >
    -jet_speed * jet_width / (2*g)
    * ((f0 + beta*jet_centre) * sqrt(pi) * erf(s) - beta * jet_width * exp(-s**2))
  flux_x: avg(h, x) * u
  flux_y: avg(h, y) * v
  vorticity: diff(v, x) - diff(u, y)
  q: (f0 + beta*y + vorticity) / avg(h, x, y)
  bernoulli: g*h + (avg(u**2, x) + avg(v**2, y)) / 2

tendencies:
  h: -diff(flux_x, x) - diff(flux_y, y)
  u: -diff(bernoulli, x) + avg(q * avg(flux_y, x), y) + nu * laplacian(u)
  v: -diff(bernoulli, y) - avg(q * avg(flux_x, y), x) + nu * laplacian(v)

time: {scheme: ab2, epsilon: 0.1, dt: 20, end: 60 h, units: s}

output:
  interval: 6 h
  fields: [q]
  series:
    float_x: sample(x, floats)
    float_y: sample(y, floats)
    float_q: sample(q, floats)
