# An ocean basin with a re-entrant channel in the south, driven by wind and surface heating.
# These are the hydrostatic primitive equations, with a split-explicit free surface.
name: ocean
dtype: float64
grid:
  z: {cells: 16, faces: -4000 * (1 - s)**2, units: m}
  y: {cells: 80, extent: [-60, 60]}
  x: {cells: 40, extent: [0, 60], periodic: true}
geometry: {sphere: 6.371e6}
parameters: {g: 9.81, alpha: 2e-4, beta: 8e-4, wind: 0.1, drag: 1e-3, restoring: 2e-5,
             viscosity: 1e5, diffusivity: 1e3}
fields:
  u: {at: u, mask: sea_u, coast: free_slip, units: m s-1}
  v: {at: v, mask: sea_v, coast: free_slip, units: m s-1}
  T: {mask: sea, coast: free_slip, initial: 2 + 20 * exp(z / 800), units: degC}
  S: {mask: sea, coast: free_slip, initial: 34.5 + 0.5 * cos(2 * lat) * exp(z / 500), units: g kg-1}
  eta: {axes: [y, x], mask: depth > 0, coast: free_slip, units: m}
  U: {axes: [y, x], at: u, mask: depth_u > 0, coast: free_slip, units: m2 s-1}
  V: {axes: [y, x], at: v, mask: depth_v > 0, coast: free_slip, units: m2 s-1}
  force_U: {axes: [y, x], at: u}
  force_V: {axes: [y, x], at: v}

define:
  lat: y * pi / 180
  sea: (x > 3 or y < -39) and z > -4000 + 1500 * exp(-((x - 30) / 8)**2)  # a continent, a ridge
  sea_u: avg(sea, x) == 1
  sea_v: avg(sea, y) == 1
  depth: integral(sea, z)
  depth_u: integral(sea_u, z)
  depth_v: integral(sea_v, z)
  air: 2 + 28 * cos(1.5 * lat)**2
  wind_stress: -wind / 1026 * cos(4.5 * lat)

  b: g * (alpha * (T - 10) - beta * (S - 35))
  divergence: div(x=u, y=v)
  vorticity: curl(x=u, y=v)
  w: -cumint(divergence, z, low)
  q: vorticity + 2 * 7.292e-5 * sin(lat)
  bernoulli: (avg(u**2, x) + avg(v**2, y)) / 2 - avg(cumint(b, z, high), z)
  mixing: 3e-5 + min(max(-1e6 * diff(old(b), z), 0), 0.1)  # strong where the water is unstable
  ahead: eta - dt / 20 * div(x=U, y=V)  # half a substep on, which damps the fastest waves

  # Upward fluxes. What w carries out through z = 0 comes back evenly, so that nothing is lost.
  heat:
    expression: w * avg(T, z)
    boundary: {top: {dirichlet: "w * T - mean(w * T, x, y) + restoring * (T - air)"}}
  salt:
    expression: w * avg(S, z)
    boundary: {top: {dirichlet: "w * S - mean(w * S, x, y)"}}
  stress_u:
    expression: where(cumint(sea_u, z, low) > 0, 1e-3 * diff(u, z), drag * avg(u, z))
    boundary: {top: {dirichlet: wind_stress}}
  stress_v:
    expression: where(cumint(sea_v, z, low) > 0, 1e-3 * diff(v, z), drag * avg(v, z))
    boundary: {top: {dirichlet: 0}}

tendencies:
  u: avg(q * avg(v, x), y) - avg(avg(w, x) * diff(u, z), z) - diff(bernoulli, x)
    + viscosity * (diff(divergence, x) - diff(vorticity, y))
  v: -avg(q * avg(u, y), x) - avg(avg(w, y) * diff(v, z), z) - diff(bernoulli, y)
    + viscosity * (diff(divergence, y) + diff(vorticity, x))
  T: diffusivity * laplacian(T, x, y) - div(x=u * avg(T, x), y=v * avg(T, y), z=heat)
  S: diffusivity * laplacian(S, x, y) - div(x=u * avg(S, x), y=v * avg(S, y), z=salt)

updates:
  - u: solve(u - dt * diff(stress_u, z) == old(u))  # vertical mixing, wind and drag
    v: solve(v - dt * diff(stress_v, z) == old(v))
    T: solve(T - dt * diff(mixing * diff(T, z), z) == old(T))
    S: solve(S - dt * diff(mixing * diff(S, z), z) == old(S))
  - force_U: (integral(u, z) - U) / dt
    force_V: (integral(v, z) - V) / dt
  - repeat: 10  # the free surface and the depth-integrated flow, in substeps
    updates:
      - U: U + dt / 10 * (force_U - g * depth_u * diff(ahead, x))
        V: V + dt / 10 * (force_V - g * depth_v * diff(ahead, y))
      - eta: eta - dt / 10 * div(x=U, y=V)
  - u: u + (U - integral(u, z)) / depth_u
    v: v + (V - integral(v, z)) / depth_v

time: {scheme: ab2, epsilon: 0.1, dt: 1800, end: 31536000, units: s}  # one year
output: {every: 1460, fields: [T, S, u, v, w, eta, U, V], series: {transport: "mean(integral(U, y))"}}
