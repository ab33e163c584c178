# A wind over the ground turns and slows in an Ekman layer, on levels that thin towards the ground.
# The wind starts the same at all heights, and settles into the exact spiral.
name: ekman_layer
dtype: float64

grid:
  z: {cells: 32, faces: 3000 * (exp(3*s) - 1) / (exp(3) - 1), units: m}

parameters: {f: 1e-4, nu: 5, wind: 10}

fields:
  u: {units: m s-1, initial: wind, boundary: {bottom: no_slip, top: {dirichlet: exact_u}}}
  v: {units: m s-1, boundary: {bottom: no_slip, top: {dirichlet: exact_v}}}

define:
  height: z / sqrt(2 * nu / f)  # in depths of the layer
  exact_u: wind * (1 - exp(-height) * cos(height))
  exact_v: wind * exp(-height) * sin(height)

tendencies:
  u: f * v + nu * laplacian(u)
  v: f * (wind - u) + nu * laplacian(v)

time: {scheme: rk3, dt: 20, end: 1728e3, units: s}

output:
  every: 4320
  series:
    error: sqrt(mean((u - exact_u)**2 + (v - exact_v)**2))
