# The tide enters a bay as a Kelvin wave, turns at its head, and leaves along the other shore.
# Taylor's problem. Flather's condition at the mouth lets the tide in and its reflection out.
name: tidal_bay

grid:
  y: {cells: 30, extent: [0, 300e3], units: m}
  x: {cells: 90, extent: [0, 900e3], units: m}

parameters: {g: 9.81, depth: 40, f: 1.2e-4, period: 44712, amplitude: 1}

fields:
  eta:
    units: m
    boundary:
      west: free_slip
      east: {dirichlet: eta_out + sqrt(depth / g) * (u - u_out)}
  u: {at: u, units: m s-1, boundary: {west: free_slip}}
  v: {at: v, units: m s-1, boundary: {y: free_slip, east: {neumann: 0}}}

points:
  head: {x: 0, y: 150e3}

define:
  # The sea outside: a Kelvin wave that runs west along the northern shore, and starts gently.
  c: sqrt(g * depth)
  cycles: t / period
  eta_out: amplitude * tanh(cycles)**2 * cos(2*pi * cycles) * exp((y - 300e3) * f/c)
  u_out: -g/c * eta_out

tendencies:
  eta: -depth * div(x=u, y=v)
  u: f * avg(v, x, y) - g * diff(eta, x)
  v: -f * avg(u, x, y) - g * diff(eta, y)

time: {dt: 186.3, steps: 4800, units: s}  # twenty tides

output:
  every: 60
  fields: [eta]
  series:
    sea_level: sample(eta, head)
