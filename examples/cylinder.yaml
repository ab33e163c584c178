# Flow past a cylinder in a channel, at a Reynolds number of 20: Schaefer and Turek's case 2D-1.
# Masks with coasts cut the cylinder out, so the pressure is solved by multigrid.
name: cylinder

grid:
  y: {cells: 82, extent: [0, 0.41], units: m}
  x: {cells: 440, extent: [0, 2.2], units: m}

parameters: {nu: 1e-3, peak: 0.3}

fields:
  u:
    at: u
    initial: inflow
    mask: avg(fluid, x) == 1
    coast: no_slip
    boundary: {west: {dirichlet: inflow}, east: {neumann: 0}}
    units: m s-1
  v:
    at: v
    mask: avg(fluid, y) == 1
    coast: no_slip
    boundary: {east: {neumann: 0}}
    units: m s-1
  p: {mask: fluid, coast: free_slip, boundary: {east: {dirichlet: 0}}, units: m2 s-2}

define:
  distance: sqrt((x - 0.2)**2 + (y - 0.2)**2)
  fluid: distance > 0.05
  inflow: 4 * peak * y * (0.41 - y) / 0.41**2
  uv: avg(u, y) * avg(v, x)
  flux_x: avg(u, x)**2 - nu * diff(u, x)  # of the momentum along x
  flux_y: uv - nu * diff(u, y)
  # Once the flow is steady, the cylinder takes all the momentum that enters a circle around it.
  circle: distance < 0.1
  force: integral((flux_x + p) * diff(circle, x)) + integral(flux_y * diff(circle, y))

tendencies:
  u: -div(x=flux_x, y=flux_y)
  v: nu * laplacian(v) - div(x=uv, y=avg(v, y)**2)

constraints:
  - p: solve(laplacian(p) == div(x=u, y=v) / stage_dt)
  - u: u - stage_dt * diff(p, x)
    v: v - stage_dt * diff(p, y)

time: {dt: 0.00625, end: 8, units: s}

output:
  every: 160
  series:
    drag: 2 * force / (0.1 * (2/3 * peak)**2)  # the coefficient, by the diameter and the mean speed
