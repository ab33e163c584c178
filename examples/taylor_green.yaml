# The Taylor-Green vortex breaks down into turbulence, at a Reynolds number of 1600.
# By symmetry, a box with free-slip walls stands for a periodic one of twice the size.
name: taylor_green

grid:
  z: {cells: 32, extent: [0, 3.141592653589793]}
  y: {cells: 32, extent: [0, 3.141592653589793]}
  x: {cells: 32, extent: [0, 3.141592653589793]}

parameters: {nu: 6.25e-4}

fields:
  u:
    at: u
    initial: sin(x) * cos(y) * cos(z)
    boundary: {x: free_slip, y: free_slip, z: free_slip}
  v:
    at: v
    initial: -cos(x) * sin(y) * cos(z)
    boundary: {x: free_slip, y: free_slip, z: free_slip}
  w: {at: w, boundary: {x: free_slip, y: free_slip, z: free_slip}}
  p: {boundary: {x: {neumann: 0}, y: {neumann: 0}, z: {neumann: 0}}}

define:
  uv: avg(u, y) * avg(v, x)
  uw: avg(u, z) * avg(w, x)
  vw: avg(v, z) * avg(w, y)
  vorticity_squared: >
    avg(curl(x=u, y=v)**2, x, y) + avg(curl(y=v, z=w)**2, y, z) + avg(curl(z=w, x=u)**2, z, x)

tendencies:
  u: nu * laplacian(u) - div(x=avg(u, x)**2, y=uv, z=uw)
  v: nu * laplacian(v) - div(x=uv, y=avg(v, y)**2, z=vw)
  w: nu * laplacian(w) - div(x=uw, y=vw, z=avg(w, z)**2)

constraints:
  - p: solve(laplacian(p) == div(x=u, y=v, z=w) / stage_dt)
  - u: u - stage_dt * diff(p, x)
    v: v - stage_dt * diff(p, y)
    w: w - stage_dt * diff(p, z)

time: {dt: 0.025, end: 12}

output:
  every: 40
  fields: [u, v, w, vorticity_squared]
  series:
    energy: mean(avg(u**2, x) + avg(v**2, y) + avg(w**2, z)) / 2
    dissipation: nu * mean(vorticity_squared)
