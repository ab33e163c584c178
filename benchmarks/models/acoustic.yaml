grid:
  z: {cells: 256, extent: [0, 256]}
  y: {cells: 256, extent: [0, 256]}
  x: {cells: 256, extent: [0, 256]}
fields:
  p:
    initial: sin(x / 3) * cos(y / 4) * sin(z / 5)
    boundary: {z: {dirichlet: 0}, y: {dirichlet: 0}, x: {dirichlet: 0}}
  p_old: {initial: p}
  c: {initial: 1 + (x + y + z) / 768}
updates:
  - p: 2*p - p_old + (c*dt)**2 * laplacian(p, order=8)
    p_old: p
time: {dt: 0.15, steps: 1000}
