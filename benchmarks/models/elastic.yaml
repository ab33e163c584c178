# Elastic waves in velocity and stress, on Virieux's staggered grid, fourth order in space.
grid:
  z: {cells: 144, extent: [0, 144]}
  y: {cells: 144, extent: [0, 144]}
  x: {cells: 144, extent: [0, 144]}
fields:
  vx: {at: [x], boundary: {z: no_slip, y: no_slip, x: no_slip}}
  vy: {at: [y], boundary: {z: no_slip, y: no_slip, x: no_slip}}
  vz: {at: [z], boundary: {z: no_slip, y: no_slip, x: no_slip}}
  sxx: {initial: pressure, boundary: {x: {neumann: 0}}}
  syy: {initial: pressure, boundary: {y: {neumann: 0}}}
  szz: {initial: pressure, boundary: {z: {neumann: 0}}}
  sxy: {at: [x, y], boundary: {y: {neumann: 0}, x: {neumann: 0}}}
  sxz: {at: [x, z], boundary: {z: {neumann: 0}, x: {neumann: 0}}}
  syz: {at: [y, z], boundary: {z: {neumann: 0}, y: {neumann: 0}}}
  lam: {initial: 1 + (x + y + z) / 432}
  mu:
    initial: 0.6 + z / 400 + sin(x / 20) * cos(y / 30) / 10
    boundary: {z: {neumann: 0}, y: {neumann: 0}, x: {neumann: 0}}
  buoyancy:
    initial: 1 - z / 500 + cos(x / 25) * sin(y / 15) / 10
    boundary: {z: {neumann: 0}, y: {neumann: 0}, x: {neumann: 0}}
define:
  pressure: sin(x / 3) * cos(y / 4) * sin(z / 5)
  d(a, axis): diff(a, axis, order=4)
  dilation: d(vx, x) + d(vy, y) + d(vz, z)
updates:
  - vx: vx + dt * avg(buoyancy, x) * (d(sxx, x) + d(sxy, y) + d(sxz, z))
    vy: vy + dt * avg(buoyancy, y) * (d(sxy, x) + d(syy, y) + d(syz, z))
    vz: vz + dt * avg(buoyancy, z) * (d(sxz, x) + d(syz, y) + d(szz, z))
  - sxx: sxx + dt * (lam * dilation + 2 * mu * d(vx, x))
    syy: syy + dt * (lam * dilation + 2 * mu * d(vy, y))
    szz: szz + dt * (lam * dilation + 2 * mu * d(vz, z))
    sxy: sxy + dt * avg(mu, x, y) * (d(vx, y) + d(vy, x))
    sxz: sxz + dt * avg(mu, x, z) * (d(vx, z) + d(vz, x))
    syz: syz + dt * avg(mu, y, z) * (d(vy, z) + d(vz, y))
time: {dt: 0.2, steps: 1000}
