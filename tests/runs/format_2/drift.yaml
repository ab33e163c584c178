name: drift
grid: {x: {cells: 11, extent: [0, 11], periodic: true}}
parameters: {speed: 1}
points:
  gauges: {x: [2.2, 7.5], name: [Hilo, Tromsø]}
  floats: {x: [1, 10.9], velocity: {x: speed * h}}
fields: {h: {initial: 2 + sin(2 * pi * x/11), units: m}}
tendencies: {h: "shift(h, x, -1) - 1.01 * h"}
time: {scheme: ab3, dt: 0.2 / amax(h), start: 3, steps: 25, units: s}
output:
  - interval: 0.3
    mean: [h]
    max: [h]
    series: {level: "sample(h, gauges)", places: "sample(x, floats)"}
  - {path: seam.nc, every: 4, min: [h], at: {x: [-3, 2]}, series: {level: "sample(h, gauges)"}}
checkpoint: {every: 7}
