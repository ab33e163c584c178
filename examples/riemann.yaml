# Four shocks meet in a corner: Lax and Liu's third Riemann problem for Euler's equations.
name: riemann

grid:
  y: {cells: 250, extent: [0, 1]}
  x: {cells: 250, extent: [0, 1]}

parameters: {gamma: 7/5}

fields:
  rho: {initial: "quadrants(1.5, 0.5323, 0.138)", boundary: {x: {neumann: 0}, y: {neumann: 0}}}
  mx: {initial: 1.206 * rho * (x < 0.8), boundary: {x: {neumann: 0}, y: {neumann: 0}}}
  my: {initial: 1.206 * rho * (y < 0.8), boundary: {x: {neumann: 0}, y: {neumann: 0}}}
  energy:
    initial: quadrants(1.5, 0.3, 0.029) / (gamma - 1) + kinetic
    boundary: {x: {neumann: 0}, y: {neumann: 0}}

define:
  quadrants(ne, side, sw): where(min(x, y) > 0.8, ne, where(max(x, y) > 0.8, side, sw))
  u: mx / rho
  v: my / rho
  kinetic: (mx**2 + my**2) / (2 * rho)
  p: (gamma - 1) * (energy - kinetic)
  sound: sqrt(gamma * p / rho)
  part(q, f, w, axis, way): wenoz(f + way * (abs(w) + sound) * q, way, axis) / 2
  rusanov(q, f, w, axis): part(q, f, w, axis, 1) + part(q, f, w, axis, -1)
  rate(q, f, g): -div(x=rusanov(q, f, u, x), y=rusanov(q, g, v, y))

tendencies:
  rho: rate(rho, mx, my)
  mx: rate(mx, mx * u + p, mx * v)
  my: rate(my, my * u, my * v + p)
  energy: rate(energy, (energy + p) * u, (energy + p) * v)

time: {scheme: rk3, dt: 0.5 / amax((abs(u) + sound)/dx + (abs(v) + sound)/dy), end: 0.8}

output: {fields: [rho, p]}
