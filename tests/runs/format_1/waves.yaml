name: waves
grid:
  y: {cells: 7, extent: [0, 7], units: m}
  x: {cells: 10, extent: [0, 10], units: m, periodic: true}
parameters: {g: 1}
points: {gauges: {x: [2.2, 7.5], y: 3.1}}
fields:
  h: {initial: cos(pi * x/5) * y/7, boundary: {y: {neumann: 0}}, units: m}
  u: {at: u}
  v: {at: v, boundary: {south: {dirichlet: 0.1 * sin(t)}, north: free_slip}}
  depth: {initial: 1 + x * y/100, boundary: {y: {neumann: 0}}}
define:
  flux: avg(depth, x) * u
tendencies:
  h: -diff(flux, x) - diff(avg(depth, y) * v, y)
  u: -g * diff(h, x)
  v: -g * diff(h, y)
time: {scheme: ab3, dt: 0.05, start: 3, steps: 20, units: s}
output:
  every: 3
  fields: [h, v, flux]
  series: {level: "sample(h, gauges)", highest: amax(h)}
