# A pulse of sound leaves a box through a perfectly matched layer, ten cells thick.
# Berenger's PML splits the pressure in two, and damps each part along its own axis only.
name: pml

grid:
  y: {cells: 100, extent: [-50, 50], units: m}
  x: {cells: 100, extent: [-50, 50], units: m}

parameters: {c: 340, inner: 40, thickness: 10, echo: 1e-4}

fields:  # p is the pressure over the density
  p_x: {initial: pulse / 2}
  p_y: {initial: pulse / 2}
  u: {at: u, boundary: {x: free_slip}}
  v: {at: v, boundary: {y: free_slip}}

points:
  microphone: {x: 35, y: 35}

define:
  p: p_x + p_y
  pulse: exp(-(x**2 + y**2) / 5**2)
  # With this peak, a wave that crosses the layer head on and comes back has shrunk to `echo`.
  peak: 3 * c * log(1 / echo) / (2 * thickness)
  sigma_x: peak * (max(abs(x) - inner, 0) / thickness)**2
  sigma_y: peak * (max(abs(y) - inner, 0) / thickness)**2

tendencies:
  p_x: -c**2 * diff(u, x) - sigma_x * p_x
  p_y: -c**2 * diff(v, y) - sigma_y * p_y
  u: -diff(p, x) - sigma_x * u
  v: -diff(p, y) - sigma_y * v

time: {dt: 1e-3, end: 0.4, units: s}

output:
  every: 10
  fields: [p]
  series:
    sound: sample(p, microphone)
