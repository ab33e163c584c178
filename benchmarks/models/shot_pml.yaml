# A seismic shot on 300x600 cells, within a perfectly matched layer that is twenty cells thick.
# It is Pasalic and McGarry's convolutional layer: psi and zeta remember the first and second derivatives.
grid:
  y: {cells: 340, extent: [-200, 3200], units: m}
  x: {cells: 640, extent: [-200, 6200], units: m}
parameters: {frequency: 15, thickness: 200, fastest: 3500, echo: 1e-3}
fields:
  p: {boundary: {y: {dirichlet: 0}, x: {dirichlet: 0}}}
  p_old: {}
  psi_y: {at: v, boundary: {y: {neumann: 0}}}
  psi_x: {at: u, boundary: {x: {neumann: 0}}}
  zeta_y: {}
  zeta_x: {}
  c: {initial: "2000 + clip(y, 5, 2995) / 2", units: m s-1}
points:
  source: {y: 105, x: 3005}
  receivers: {y: 55, x: {from: 15, to: 5985, count: 200}}
define:
  a: (pi * (frequency * t - 1.5))**2
  ricker: (1 - 2*a) * exp(-a)
  peak: 3 * fastest * log(1 / echo) / (2 * thickness)
  decay(axis, length): exp(-dt * peak * (max(-axis, axis - length, 0) / thickness)**2)
  remember(memory, news, kept): kept * memory + (kept - 1) * news
  along_y: laplacian(p, y, order=4) + diff(psi_y, y, order=4)
  along_x: laplacian(p, x, order=4) + diff(psi_x, x, order=4)
  next_zeta_y: remember(zeta_y, along_y, decay(y, 3000))
  next_zeta_x: remember(zeta_x, along_x, decay(x, 6000))
  force: c**2 * (along_y + next_zeta_y + along_x + next_zeta_x + inject(source, ricker))
updates:
  - psi_y: remember(psi_y, diff(p, y, order=4), decay(y, 3000))
    psi_x: remember(psi_x, diff(p, x, order=4), decay(x, 6000))
  - p: 2*p - p_old + dt**2 * force
    p_old: p
    zeta_y: next_zeta_y
    zeta_x: next_zeta_x
time: {dt: 1e-3, steps: 1000, units: s}
output:
  fields: [p]
  series:
    traces: sample(p, receivers)
