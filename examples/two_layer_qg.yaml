# Two layers slide past each other, and break up into quasi-geostrophic turbulence.
# Lengths are in deformation radii. The upper layer moves at +shear, and the lower at -shear.
name: two_layer_qg

grid:
  y: {cells: 192, extent: [0, 60], periodic: true}
  x: {cells: 192, extent: [0, 60], periodic: true}

parameters: {shear: 1, beta: 0.3, drag: 0.6}

fields:
  q1: {initial: 0.1 * noise(1)}  # potential vorticity, less that of the background
  q2: {initial: 0.1 * noise(2)}
  barotropic:  # half the sum of the layers' stream functions
  baroclinic:  # half their difference

define:
  psi1: barotropic + baroclinic
  psi2: barotropic - baroclinic
  u1: shear - diff(avg(psi1, x, y), y)
  u2: -shear - diff(avg(psi2, x, y), y)
  v1: diff(avg(psi1, x, y), x)
  v2: diff(avg(psi2, x, y), x)

tendencies:
  q1: -div(x=u1 * wenoz(q1, u1, x), y=v1 * wenoz(q1, v1, y)) - (beta + shear) * avg(v1, y)
  q2: >
    -div(x=u2 * wenoz(q2, u2, x), y=v2 * wenoz(q2, v2, y)) - (beta - shear) * avg(v2, y)
    - drag * laplacian(psi2)

constraints:
  - barotropic: solve(laplacian(barotropic) == (q1 + q2) / 2)
    baroclinic: solve(laplacian(baroclinic) - baroclinic == (q1 - q2) / 2)

time: {dt: 0.0125, end: 60}

output:
  every: 200
  series:
    energy: -mean(psi1 * q1 + psi2 * q2) / 4
