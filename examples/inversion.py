"""Recovers a velocity anomaly and the source's wavelet from traces, with vmap over shots."""

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import minimize

import halo
from halo.ops import dt, inject, laplacian, max, sample, symbols

BACKGROUND = 2000.0  # m/s


def ring(count, turn=0.0):
    """Points at equal angles, 330 m from the middle."""
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False) + turn
    return {"x": 330 * np.cos(angles), "y": 330 * np.sin(angles)}


def ricker(time, width, delay):
    """A wavelet, with a value for the start and one after each step. It is timed in steps."""
    a = (np.pi * (np.arange(time.steps + 1) - delay) / width) ** 2
    return np.float32((1 - 2 * a) * np.exp(-a))


def wave_model(cells=64):
    """A square kilometre. The source and the receivers lie on a ring, with a sponge outside it."""
    x, y, wavelet = symbols("x y wavelet")
    side = halo.Axis(cells, (-500, 500), units="m")
    time = halo.Time(dt=0.2 / cells, steps=3 * cells)

    c = halo.Field(initial=BACKGROUND, units="m s-1")
    p = halo.Field(boundary={"x": halo.Dirichlet(0), "y": halo.Dirichlet(0)})
    p_old = halo.Field()

    force = c**2 * (laplacian(p, order=4) + inject("source", wavelet))
    damping = dt * 60 * (max(abs(x) - 350, abs(y) - 350, 0) / 150) ** 2

    return halo.Model(
        halo.Grid(y=side, x=side),
        fields={"c": c, "p": p, "p_old": p_old},
        inputs={"wavelet": halo.Data(array=np.zeros(time.steps + 1), dims=["time"])},
        points={"source": ring(1), "ring": ring(24)},
        updates=[{p: (2 * p - (1 - damping) * p_old + dt**2 * force) / (1 + damping), p_old: p}],
        time=time,
        output=halo.Output(series={"traces": sample(p, "ring")}),
    )


def sources(shots):
    """Where the source is at each shot: always midway between two receivers."""
    return ring(shots, turn=np.pi / 24)


def survey(simulation, shots):
    """A function from the velocity and the wavelet to the traces, by (shot, time, receiver)."""

    def shoot(velocity, wavelet, source):
        state = simulation.initial_state(
            {"c": velocity}, inputs={"wavelet": wavelet}, points={"source": source}
        )
        return simulation.record(state, simulation.model.time.steps)[1]["traces"]

    return lambda velocity, wavelet: jax.vmap(shoot, (None, None, 0))(
        velocity, wavelet, sources(shots)
    )


def invert(simulation, shots=6, iterations=30):
    """The true velocity and wavelet, the two as recovered, and the misfit at each iteration."""
    traces, state = survey(simulation, shots), simulation.initial_state()
    velocity = simulation.evaluate("c + 150 * exp(-((x - 60)**2 + (y + 40)**2) / 90**2)", state)
    wavelet = ricker(simulation.model.time, width=25, delay=30)  # ten cells long
    within_ring = simulation.evaluate("x**2 + y**2 < 280**2", state)
    observed = traces(velocity, wavelet)

    def unpack(unknowns):
        """The wavelet's values come first, and then the anomaly as a share of the background."""
        anomaly = unknowns[wavelet.size :].reshape(velocity.shape)
        return BACKGROUND * (1 + within_ring * anomaly), unknowns[: wavelet.size]

    @jax.jit
    @jax.value_and_grad
    def misfit(unknowns):
        return jnp.sum((traces(*unpack(unknowns)) - observed) ** 2) / jnp.sum(observed**2)

    misfits = [1.0]  # that of silence
    best = minimize(
        lambda unknowns: [np.float64(each) for each in misfit(np.float32(unknowns))],
        np.zeros(wavelet.size + velocity.size),
        method="L-BFGS-B",
        jac=True,
        callback=lambda intermediate_result: misfits.append(intermediate_result.fun),
        options={"maxiter": iterations, "ftol": 0, "gtol": 0},
    )
    return (velocity, wavelet), unpack(best.x), misfits


if __name__ == "__main__":
    (truth, wavelet), (found, found_wavelet), misfits = invert(halo.Simulation(wave_model()))
    print(f"The misfit fell {misfits[0] / misfits[-1]:.0f}-fold in {len(misfits) - 1} iterations.")
    print(f"The peak is {found.max():.0f} m/s, and should be {truth.max():.0f}.")
    print(f"The wavelet is off by at most {abs(found_wavelet - wavelet).max():.1%} of its height.")
