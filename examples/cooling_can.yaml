# A hot can cools in iced water: heat in a cylinder, solved on one slice through its axis.
# The slice's thickness is the way round the axis, so `integral` covers the whole can.
name: cooling_can
dtype: float64

grid:
  z: {cells: 96, extent: [0, 0.12], units: m}
  r: {cells: 32, extent: [0, 0.04], units: m}

geometry: {thickness: 2*pi*r}

parameters: {kappa: 1.4e-7}

fields:
  T:
    units: degC
    initial: 80
    boundary:
      z: {dirichlet: 0}
      r: {low: {neumann: 0}, high: {dirichlet: 0}}

tendencies:
  T: kappa * laplacian(T)

time: {scheme: rk3, dt: 2, end: 3600, units: s}

output:
  every: 150
  series:
    average: mean(T)
