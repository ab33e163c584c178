# A thin slab. The benchmark also gives the ten cells to each of the other axes.
grid:
  z: {cells: 400, extent: [0, 400]}
  y: {cells: 400, extent: [0, 400]}
  x: {cells: 10, extent: [0, 400]}
parameters: {kappa: 1}
fields:
  T:
    initial: 2 + sin(x / 50) * cos(y / 70) * cos(z / 60)
    boundary: {z: {neumann: 0}, y: {neumann: 0}, x: {neumann: 0}}
tendencies: {T: kappa * laplacian(T)}
time: {scheme: euler, dt: 0.1, steps: 1000}
