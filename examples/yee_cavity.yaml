# The TM11 mode rings in a square cavity with conducting walls.
# Maxwell's equations by Yee's scheme: H is half a step behind E, and each updates the other.
name: yee_cavity
dtype: float64

grid:
  y: {cells: 32, extent: [0, 1]}
  x: {cells: 32, extent: [0, 1]}

fields:
  Ez:
    at: [x, y]
    initial: sin(pi*x) * sin(pi*y)
    boundary: {x: {dirichlet: 0}, y: {dirichlet: 0}}
  Hx: {at: [x], initial: "dt/2 * diff(Ez, y)"}
  Hy: {at: [y], initial: "-dt/2 * diff(Ez, x)"}

points:
  probe: {y: 0.5, x: 0.5}

updates:
  - Hx: Hx - dt * diff(Ez, y)
    Hy: Hy + dt * diff(Ez, x)
  - Ez: Ez + dt * (diff(Hy, x) - diff(Hx, y))

time: {dt: 0.015625, end: 4}

output:
  every: 8
  series:
    signal: sample(Ez, probe)
