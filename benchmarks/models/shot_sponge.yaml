# A seismic shot on 300x600 cells, within a sponge that is twenty cells thick.
grid:
  y: {cells: 340, extent: [-200, 3200], units: m}
  x: {cells: 640, extent: [-200, 6200], units: m}
parameters: {frequency: 15, thickness: 200, sponge_rate: 150}
fields:
  p: {boundary: {y: {dirichlet: 0}, x: {dirichlet: 0}}}
  p_old: {}
  c: {initial: "2000 + clip(y, 5, 2995) / 2", units: m s-1}
points:
  source: {y: 105, x: 3005}
  receivers: {y: 55, x: {from: 15, to: 5985, count: 200}}
define:
  a: (pi * (frequency * t - 1.5))**2
  ricker: (1 - 2*a) * exp(-a)
  into(axis, length): max(-axis, axis - length, 0) / thickness
  damping: dt/2 * sponge_rate * (into(x, 6000)**2 + into(y, 3000)**2)
  force: c**2 * (laplacian(p, order=4) + inject(source, ricker))
updates:
  - p: (2*p - (1 - damping) * p_old + dt**2 * force) / (1 + damping)
    p_old: p
time: {dt: 1e-3, steps: 1000, units: s}
output:
  fields: [p]
  series:
    traces: sample(p, receivers)
