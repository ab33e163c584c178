# A wave crosses the north pole of a tripolar grid, whose own two poles lie under islands.
# Linear shallow water. arctic_wave_grid.nc comes from halo.tripolar.
name: arctic_wave

grid:
  y: {cells: 75, extent: [15, 90], fold: true}
  x: {cells: 180, extent: [-100, 260], periodic: true}

geometry:
  scale: {x: scale_x, y: scale_y}
  longitude: lon
  latitude: lat

inputs:
  scale_x: {file: arctic_wave_grid.nc, variable: scale_x}
  scale_y: {file: arctic_wave_grid.nc, variable: scale_y}
  lon: {file: arctic_wave_grid.nc, variable: lon}
  lat: {file: arctic_wave_grid.nc, variable: lat}

parameters: {g: 9.81, depth: 4000}

fields:
  eta: {units: m, mask: sea, coast: free_slip, initial: exp(100 * (to_hump - 1))}
  u: {at: u, units: m s-1, mask: "avg(sea, x) == 1", coast: free_slip}
  v: {at: v, units: m s-1, mask: "avg(sea, y) == 1", coast: free_slip}

points:
  gauge: {x: 170, y: 80}  # beyond the pole, 25 degrees from the hump

define:
  # The cosines of the arcs to a hump at 75 N, 10 W, and to the nearer pole of the grid, at 50 N.
  degree: pi / 180
  north: sin(lat * degree)
  outward: cos(lat * degree)
  to_hump: north * sin(75 * degree) + outward * cos(75 * degree) * cos((lon + 10) * degree)
  to_pole: north * sin(50 * degree) + outward * cos(50 * degree) * abs(cos((lon + 100) * degree))
  sea: to_pole < cos(8 * degree)

tendencies:
  eta: -depth * div(x=u, y=v)
  u: -g * diff(eta, x)
  v: -g * diff(eta, y)

time: {scheme: rk3, dt: 60, end: 24000, units: s}

output:
  every: 20
  fields: [eta]
  series:
    sea_level: sample(eta, gauge)
    volume: integral(eta)
