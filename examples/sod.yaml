# Sod's shock tube: Euler's equations, by WENO-Z and Rusanov's flux.
name: sod

grid:
  x: {cells: 200, extent: [0, 1]}

parameters: {gamma: 7/5}

fields:
  rho: {initial: "where(x < 0.5, 1, 1/8)", boundary: {x: {neumann: 0}}}
  momentum: {boundary: {x: {neumann: 0}}}
  energy: {initial: "where(x < 0.5, 1, 0.1) / (gamma - 1)", boundary: {x: {neumann: 0}}}

define:
  u: momentum / rho
  p: (gamma - 1) * (energy - momentum * u / 2)
  speed: abs(u) + sqrt(gamma * p / rho)
  # A flux is split into a part that goes right (way 1) and one that goes left (way -1).
  part(q, flux, way): wenoz(flux + way * speed * q, way, x) / 2
  rate(q, flux): -diff(part(q, flux, 1) + part(q, flux, -1), x)

tendencies:
  rho: rate(rho, momentum)
  momentum: rate(momentum, momentum * u + p)
  energy: rate(energy, (energy + p) * u)

time: {scheme: rk3, dt: 0.4 * dx / amax(speed), end: 0.2}

output:
  fields: [rho, u, p]
  series: {mass: integral(rho)}
