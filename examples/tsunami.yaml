# A tsunami off Vancouver Island runs up the Strait of Juan de Fuca, past three tide gauges.
# Linear shallow water with drag. Flather's condition lets the waves out where the map ends at sea.
# tsunami_bathymetry.nc comes from topobathy.npz, in the sample data of Matplotlib.
name: tsunami

grid:
  y: {cells: 91, extent: [0, 221130], units: m}
  x: {cells: 120, extent: [0, 291600], units: m}

parameters: {g: 9.81, drag: 1e-4, uplift: 2}

inputs:
  elevation: {file: tsunami_bathymetry.nc, variable: elevation}

fields:
  eta:
    units: m
    initial: uplift * exp(-(distance / 15e3)**2)
    mask: sea
    coast: free_slip
    boundary:
      west: {dirichlet: -sqrt(depth / g) * u}
      south: {dirichlet: -sqrt(depth / g) * v}
      north: {dirichlet: sqrt(depth / g) * v}
  u:
    at: u
    units: m s-1
    mask: avg(sea, x) == 1
    coast: free_slip
    boundary: {west: {neumann: 0}}  # without a condition, a wall is closed like the coast
  v:
    at: v
    units: m s-1
    mask: avg(sea, y) == 1
    coast: free_slip
    boundary: {y: {neumann: 0}}

points:
  gauges:  # Barkley Sound, Neah Bay and Victoria
    x: [54.7e3, 103.3e3, 190.8e3]
    y: [98.4e3, 44.9e3, 40.0e3]

define:
  sea: elevation < 0
  depth: max(-elevation, 5)
  distance: sqrt((x - 40e3)**2 + (y - 45e3)**2)

tendencies:
  eta: -div(x=avg(depth, x) * u, y=avg(depth, y) * v)
  u: -g * diff(eta, x) - drag * u
  v: -g * diff(eta, y) - drag * v

time: {dt: 10, end: 10800, units: s}

output:
  every: 30
  fields: [eta]
  series:
    sea_level: sample(eta, gauges)
    volume: integral(eta)
