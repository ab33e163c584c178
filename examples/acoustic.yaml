# A Ricker wavelet travels from a source to a receiver, and a sponge absorbs it at the edges.
# The set-up of Devito's accuracy notebook, eighth order in space.
name: acoustic

grid:
  y: {cells: 400, extent: [0, 200], units: m}
  x: {cells: 400, extent: [0, 200], units: m}

parameters: {c: 1500, frequency: 90, sponge_width: 50, sponge_rate: 700}

fields:
  p: {at: q, boundary: {x: {dirichlet: 0}, y: {dirichlet: 0}}}
  p_old: {at: q}

points:
  source: {y: 70, x: 70}
  receiver: {y: 130, x: 130}

define:
  a: (pi * (frequency * t - 1.5))**2
  ricker: (1 - 2*a) * exp(-a)
  into_x: max(abs(x - 100) - (100 - sponge_width), 0) / sponge_width
  into_y: max(abs(y - 100) - (100 - sponge_width), 0) / sponge_width
  damping: dt/2 * sponge_rate * (into_x**2 + into_y**2)
  force: c**2 * (laplacian(p, order=8) + inject(source, ricker))

updates:
  - p: (2*p - (1 - damping) * p_old + dt**2 * force) / (1 + damping)
    p_old: p

time: {dt: 1e-4, end: 0.15, units: s}

output:
  every: 100
  fields: [p]
  series:
    trace: sample(p, receiver)
