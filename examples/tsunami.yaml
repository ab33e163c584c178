# A tsunami off Vancouver Island runs up the Strait of Juan de Fuca, past three tide gauges.
# Linear shallow water with drag. The map's edges are walls, so the volume of water is kept.
# tsunami_bathymetry.nc comes from topobathy.npz, in the sample data of Matplotlib.
name: tsunami

grid:
  y: {cells: 91, extent: [0, 221130], units: m}
  x: {cells: 120, extent: [0, 291600], units: m}

parameters: {g: 9.81, drag: 1e-4, uplift: 2}

inputs:
  elevation: {file: tsunami_bathymetry.nc, variable: elevation}

fields:
  eta: {units: m, mask: sea, coast: free_slip, initial: uplift * exp(-(distance / 25e3)**2)}
  u: {at: u, units: m s-1, mask: "avg(sea, x) == 1", coast: free_slip}
  v: {at: v, units: m s-1, mask: "avg(sea, y) == 1", coast: free_slip}

points:
  gauges:  # Barkley Sound, Neah Bay and Victoria
    x: [54.7e3, 103.3e3, 190.8e3]
    y: [98.4e3, 44.9e3, 40.0e3]

define:
  sea: elevation < 0
  depth: max(-elevation, 5)
  distance: sqrt((x - 30e3)**2 + (y - 40e3)**2)
  flux_x: avg(depth, x) * u
  flux_y: avg(depth, y) * v

updates:
  - u: u - dt * (g * diff(eta, x) + drag * u)
    v: v - dt * (g * diff(eta, y) + drag * v)
  - eta: eta - dt * (diff(flux_x, x) + diff(flux_y, y))

time: {dt: 10, end: 10800, units: s}

output:
  every: 30
  fields: [eta]
  series:
    sea_level: sample(eta, gauges)
    volume: integral(eta)
