# Fuel burns at Arrhenius's rate and is replenished. The loss of heat saturates.
grid:
  y: {cells: 512, extent: [0, 512]}
  x: {cells: 512, extent: [0, 512]}
parameters: {kappa: 1, diffusivity: 0.5, activation: 2, supply: 0.05, cooling: 0.1}
fields:
  T:
    initial: 1.5 + sin(x / 5) * cos(y / 7) / 2
    boundary: {y: {neumann: 0}, x: {neumann: 0}}
  fuel:
    initial: 0.6 + cos(x / 9) * sin(y / 4) / 4
    boundary: {y: {neumann: 0}, x: {neumann: 0}}
define:
  burning: fuel * exp(-activation / T)
tendencies:
  T: kappa * laplacian(T) + burning - cooling * tanh(T - 1)
  fuel: diffusivity * laplacian(fuel) - burning + supply * (1 - fuel)
time: {scheme: euler, dt: 0.1, steps: 1000}
