# A flow round the globe meets a mountain: case 5 of Williamson's shallow-water tests.
# These are the equations of shallow_water.yaml, with div, curl and a sphere.
name: mountain
dtype: float64

grid:
  y: {cells: 64, extent: [-90, 90], units: degrees_north}
  x: {cells: 128, extent: [0, 360], units: degrees_east, periodic: true}

geometry: {sphere: 6.37122e6}

parameters:
  g: 9.80616
  radius: 6.37122e6
  omega: 7.292e-5
  speed: 20
  depth: 5960
  peak: 2000

fields:
  h:
    units: m
    initial: depth - (radius * omega * speed + speed**2 / 2) * sin(latitude)**2 / g - bottom
  u: {at: u, units: m s-1, initial: speed * cos(latitude)}
  v: {at: v, units: m s-1}

define:
  latitude: y * pi/180
  bottom: peak * max(0, 1 - sqrt((x - 270)**2 + (y - 30)**2) / 20)
  surface: h + bottom
  flux_x: avg(h, x) * u
  flux_y: avg(h, y) * v
  vorticity: curl(x=u, y=v)
  q: (2 * omega * sin(latitude) + vorticity) / avg(h, x, y)
  bernoulli: g * surface + (avg(u**2, x) + avg(v**2, y)) / 2

tendencies:
  h: -div(x=flux_x, y=flux_y)
  u: -diff(bernoulli, x) + avg(q * avg(flux_y, x), y)
  v: -diff(bernoulli, y) - avg(q * avg(flux_x, y), x)

# The narrow cells beside the poles set the time step.
time: {scheme: rk3, dt: 20, end: 1296e3, units: s}

output:
  every: 4320
  fields: [surface, u, v, vorticity]
  series:
    volume: integral(h)
