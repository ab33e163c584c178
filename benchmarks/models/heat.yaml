grid:
  y: {cells: 1800, extent: [0, 1800]}
  x: {cells: 3600, extent: [0, 3600]}
parameters: {kappa: 1}
fields:
  T:
    initial: 2 + sin(x / 5) * cos(y / 7)
    boundary: {y: {neumann: 0}, x: {dirichlet: 2}}
tendencies: {T: kappa * laplacian(T)}
time: {scheme: euler, dt: 0.1, steps: 1000}
