# A square wave goes once around a ring: sharp by WENO, smeared or ringing by linear schemes.
name: square_wave

grid:
  x: {cells: 200, extent: [0, 1], periodic: true}

parameters: {speed: 1}

fields:
  by_weno: {initial: square}
  first_order: {initial: square}
  fifth_order: {initial: square}

define:
  square: 0.25 < x < 0.55

tendencies:
  by_weno: -diff(speed * wenoz(by_weno, speed, x), x)
  first_order: -diff(speed * upwind(first_order, speed, x), x)
  fifth_order: -diff(speed * upwind(fifth_order, speed, x, order=5), x)

time: {scheme: rk3, dt: 0.002, end: 1}

output:
  every: 25
  series:
    mass: integral(by_weno)
    highest: amax(by_weno)
    lowest: amin(by_weno)
