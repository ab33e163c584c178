# A sliding lid stirs the fluid in a square box, at a Reynolds number of 1000.
# After each stage, a solve for the pressure takes the divergence out of the flow.
name: lid_driven_cavity
dtype: float64

grid:
  y: {cells: 128, extent: [0, 1]}
  x: {cells: 128, extent: [0, 1]}

parameters: {nu: 1e-3}

fields:
  u: {at: u, boundary: {x: no_slip, south: no_slip, north: {dirichlet: 1}}}
  v: {at: v, boundary: {x: no_slip, y: no_slip}}
  p: {boundary: {x: {neumann: 0}, y: {neumann: 0}}}
  psi: {at: q, boundary: {x: {dirichlet: 0}, y: {dirichlet: 0}}}  # the stream function

define:
  uv: avg(u, y) * avg(v, x)

tendencies:
  u: nu * laplacian(u) - div(x=avg(u, x)**2, y=uv)
  v: nu * laplacian(v) - div(x=uv, y=avg(v, y)**2)

constraints:
  - p: solve(laplacian(p) == div(x=u, y=v) / stage_dt)
  - u: u - stage_dt * diff(p, x)
    v: v - stage_dt * diff(p, y)

updates:
  - psi: solve(laplacian(psi) == -curl(x=u, y=v))

time: {dt: 0.01, end: 80}

output:
  every: 500
  series:
    vortex: amin(psi)
