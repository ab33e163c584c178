# A seismic shot: a Ricker source, a line of receivers, and a sponge twenty cells thick.
grid:
  z: {cells: 160, extent: [0, 1600], units: m}
  y: {cells: 160, extent: [0, 1600], units: m}
  x: {cells: 160, extent: [0, 1600], units: m}
parameters: {frequency: 15, sponge_width: 200, sponge_rate: 150}
fields:
  p: {boundary: {z: {dirichlet: 0}, y: {dirichlet: 0}, x: {dirichlet: 0}}}
  p_old: {}
  c: {initial: 1500 + z + 100 * sin(x / 200) * cos(y / 300), units: m s-1}
points:
  source: {z: 412, y: 803, x: 797}
  receivers: {z: 322, y: 788, x: {from: 250, to: 1350, count: 200}}
define:
  a: (pi * (frequency * t - 1))**2
  ricker: (1 - 2*a) * exp(-a)
  into(axis): max(abs(axis - 800) - (800 - sponge_width), 0) / sponge_width
  damping: dt/2 * sponge_rate * (into(x)**2 + into(y)**2 + into(z)**2)
  force: c**2 * (laplacian(p, order=8) + inject(source, ricker))
updates:
  - p: (2*p - (1 - damping) * p_old + dt**2 * force) / (1 + damping)
    p_old: p
time: {dt: 1e-3, steps: 1000, units: s}
output:
  fields: [p]
  series:
    traces: sample(p, receivers)
