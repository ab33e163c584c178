# A gate between dense and light water is lifted, and each runs along the other as a gravity current.
# Ilicak's lock exchange: hydrostatic flow under a rigid lid, whose pressure has no z.
name: lock_exchange

grid:
  z: {cells: 20, extent: [-20, 0], units: m}
  x: {cells: 128, extent: [0, 64e3], units: m}

parameters: {g: 9.81, contrast: 0.005, nu_x: 200, nu_z: 1e-4}

fields:
  dense: {initial: x < 32e3, boundary: {x: free_slip, z: free_slip}}  # the share of dense water
  u: {at: u, units: m s-1, boundary: {x: free_slip, z: free_slip}}
  lid: {axes: [x], units: m2 s-2, boundary: {x: {neumann: 0}}}

define:
  w: -cumint(diff(u, x), z, low)  # continuity, upwards from the bottom
  pressure: g * contrast * avg(cumint(dense, z, high), z)  # the weight of the water above
  advection: div(x=avg(u, x)**2, z=avg(w, x) * avg(u, z))
  friction: nu_x * laplacian(u, x) + nu_z * laplacian(u, z)

tendencies:
  dense: -div(x=u * wenoz(dense, u, x), z=w * wenoz(dense, w, z))
  u: friction - advection - diff(pressure, x)

constraints:  # the lid lets no water pile up
  - lid: solve(laplacian(lid) == diff(mean(u, z), x) / stage_dt)
  - u: u - stage_dt * diff(lid, x)

time: {dt: 30, end: 61200, units: s}

output:
  every: 120
  series:
    front: integral(edge(dense, z, low) > 0.5)  # how far the dense water reaches along the bottom
