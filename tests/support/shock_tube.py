"""The exact solution of Sod's problem at t = 0.2, from its published star state."""

import numpy as np

GAMMA, END = 1.4, 0.2
PRESSURE, VELOCITY, DENSITIES = 0.30313018, 0.92745262, (0.42631943, 0.26557371)
CONTACT, SHOCK = 0.685491, 0.850431


def exact_density(x):
    ray, sound = (x - 0.5) / END, np.sqrt(GAMMA)
    sound_in_fan = (2 * sound - (GAMMA - 1) * ray) / (GAMMA + 1)
    fan = np.clip((sound_in_fan / sound) ** (2 / (GAMMA - 1)), DENSITIES[0], 1)
    return np.select([x < CONTACT, x < SHOCK], [fan, DENSITIES[1]], 0.125)
