# Rayleigh-Benard convection: plumes rise from a hot floor and sink from a cold lid.
# Time is in units of free fall, and the cells narrow towards both plates.
name: rayleigh_benard

grid:
  z: {cells: 64, faces: s - 0.08 * sin(2*pi * s)}
  x: {cells: 256, extent: [0, 4], periodic: true}

parameters: {rayleigh: 1e6, prandtl: 1}

fields:
  T:
    initial: 0.5 - z + 0.01 * noise(1)
    boundary: {bottom: {dirichlet: 0.5}, top: {dirichlet: -0.5}}
  u: {at: u, boundary: {z: no_slip}}
  w: {at: w, boundary: {z: no_slip}}
  p: {boundary: {z: {neumann: 0}}}

define:
  nu: sqrt(prandtl / rayleigh)
  kappa: nu / prandtl
  uw: avg(u, z) * avg(w, x)
  heat_flux: w * avg(T, z) - kappa * diff(T, z)

tendencies:
  T: kappa * laplacian(T, x) - div(x=u * avg(T, x), z=heat_flux)
  u: nu * laplacian(u) - div(x=avg(u, x)**2, z=uw)
  w: nu * laplacian(w) - div(x=uw, z=avg(w, z)**2) + avg(T, z)

constraints:
  - p: solve(laplacian(p) == div(x=u, z=w) / stage_dt)
  - u: u - stage_dt * diff(p, x)
    w: w - stage_dt * diff(p, z)

time: {dt: 0.0125, end: 30}

output:
  every: 80
  series:
    nusselt: mean(heat_flux) / kappa  # the heat that crosses, over that by conduction alone
