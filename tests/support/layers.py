"""A small model with fields of three, two, one and no axes."""

import numpy as np

# It has all that a checkpoint could lose at each of those sizes: history, faces and a mask.
LAYERS = """\
name: layers
dtype: float64
grid:
  z: {faces: [-4, -2, -1, 0]}
  y: {cells: 5, extent: [0, 5]}
  x: {cells: 10, extent: [0, 20], periodic: true}
points: {gauges: {x: [5, 12], y: 2.5}}
fields:
  T: {initial: z * x + y, boundary: {top: {neumann: eta - T}, bottom: {neumann: 0}}}
  eta: {axes: [y, x], initial: x + 100 * y, mask: x > 2, coast: free_slip, units: m}
  V: {axes: [y, x], at: v, boundary: {south: {dirichlet: t}, north: free_slip}}
  profile: {axes: [z], initial: z}
  heat: {axes: [], initial: 7}
define:
  content: integral(T, z)
  doubled: 2 * heat
tendencies:
  T: laplacian(T, z) + profile
  eta: laplacian(eta, x) - diff(V, y)
  V: -diff(eta, y)
  profile: mean(T, x, y) - profile
  heat: integral(eta) - heat
time: {scheme: ab2, dt: 0.01, steps: 6}
output:
  every: 2
  fields: [T, eta, V, profile, heat, content, doubled]
  series: {level: "sample(eta, gauges)"}
"""

Z, THICKNESS = np.array([-3, -1.5, -0.5]), np.array([2, 1, 1])
Y, X = np.arange(5) + 0.5, np.arange(1, 20, 2)
T = Z[:, None, None] * X + Y[:, None]
ETA = np.where(X > 2, X + 100 * Y[:, None], 0)
