"""Veros as a contender: its JAX back end on the ocean example's grid, land and forcing.

Its closures, its isoneutral mixing, its energy budget and its diagnostics are all switched off.
"""

import time
from typing import Any

import jax
import numpy as np
from turns import serve
from veros import logger, runtime_settings

INSIDE = np.s_[2:-2, 2:-2]


def set_up(ocean: dict[str, Any], has_streamfunction: bool) -> Any:
    """Veros fixes its back end when its core is imported, so that must wait until here."""
    from veros import VerosSetup, veros_routine
    from veros.core.operators import at, update
    from veros.core.operators import numpy as npx

    def padded(array: np.ndarray) -> Any:
        """With Veros's order of the axes, and its two ghosts."""
        others = [(0, 0)] * (array.ndim - 2)
        array = np.pad(array.T, [(2, 2), (0, 0), *others], "wrap")
        return npx.asarray(np.pad(array, [(0, 0), (2, 2), *others]))

    sea, dx, dy = padded(ocean["sea"]), np.diff(ocean["x"]), np.diff(ocean["y"])
    air = padded(ocean["air"])

    class Ocean(VerosSetup):
        @veros_routine
        def set_parameter(self, state):
            settings = state.settings
            settings.nz, settings.ny, settings.nx = ocean["sea"].shape
            settings.dt_mom = settings.dt_tracer = ocean["dt"]
            settings.x_origin, settings.y_origin = ocean["x"][1], ocean["y"][1]
            settings.coord_degree = settings.enable_cyclic_x = True
            settings.enable_streamfunction = has_streamfunction
            settings.enable_conserve_energy = False
            settings.eq_of_state_type = 1
            settings.enable_hor_friction, settings.A_h = True, ocean["viscosity"]
            settings.enable_hor_diffusion, settings.K_h = True, ocean["diffusivity"]
            settings.enable_implicit_vert_friction = settings.enable_bottom_friction = True
            settings.kappaM_0, settings.kappaH_0 = 1e-3, 3e-5
            settings.r_bot = ocean["drag"] / np.diff(ocean["z"])[0]

        @veros_routine
        def set_grid(self, state):
            vs = state.variables
            vs.dxt, vs.dyt = update(vs.dxt, at[...], dx[0]), update(vs.dyt, at[...], dy[0])
            vs.dzt = update(vs.dzt, at[...], np.diff(ocean["z"]))

        @veros_routine
        def set_coriolis(self, state):
            vs = state.variables
            f = 2 * state.settings.omega * npx.sin(npx.radians(vs.yt))
            vs.coriolis_t = update(vs.coriolis_t, at[...], f[None, :])

        @veros_routine
        def set_topography(self, state):
            vs = state.variables
            vs.kbot = update(vs.kbot, at[...], npx.where(sea.any(2), sea.argmax(2) + 1, 0))

        @veros_routine
        def set_initial_conditions(self, state):
            vs = state.variables
            vs.temp = update(vs.temp, at[...], padded(ocean["T"])[..., None])
            vs.salt = update(vs.salt, at[...], padded(ocean["S"])[..., None])
            stress = padded(ocean["wind_stress"]) * state.settings.rho_0
            vs.surface_taux = stress * vs.maskU[..., -1]

        @veros_routine
        def set_forcing(self, state):
            vs = state.variables
            warming = ocean["restoring"] * (air - vs.temp[..., -1, vs.tau])
            vs.forc_temp_surface = warming * vs.maskT[..., -1]

        @veros_routine
        def set_diagnostics(self, state):
            state.diagnostics.clear()

        @veros_routine
        def after_timestep(self, state):
            pass

    model = Ocean()
    model.setup()
    return model


class Veros:
    def __init__(self, problem: str, dtype: str, external_mode: str, solver: str) -> None:
        runtime_settings.update(
            backend="jax", float_type=dtype, linear_solver=solver, diskless_mode=True
        )
        runtime_settings.update(monitor_streamfunction_residual=False)
        logger.disable("veros")
        with np.load(problem) as arrays:
            ocean = {name: each if each.ndim else float(each) for name, each in arrays.items()}
        self.model = set_up(ocean, external_mode == "streamfunction")
        self._time_the_solver()

    def _time_the_solver(self) -> None:
        from veros.core.external.solvers import get_linear_solver

        solver, self._seconds = get_linear_solver(self.model.state), 0.0
        solve = solver.solve

        def timed(state: Any, *arrays: Any, **options: Any) -> Any:
            jax.block_until_ready(arrays)
            began = time.perf_counter()
            result = jax.block_until_ready(solve(state, *arrays, **options))
            self._seconds += time.perf_counter() - began
            return result

        solver.solve = timed

    def advance(self, steps: int) -> None:
        self._seconds, began = 0.0, time.perf_counter()
        for _ in range(steps):
            self.model.step(self.model.state)
        jax.block_until_ready(self.model.state.variables.w)
        self._share = self._seconds / (time.perf_counter() - began)

    def share_of_solver(self) -> float:
        """How much of the last call went into the solve for the barotropic mode."""
        return self._share

    def save(self, path: str) -> None:
        """Veros keeps u on each cell's east face, and halo on its west face."""
        vs = self.model.state.variables
        u, T = (np.asarray(each[INSIDE][..., vs.tau]).T for each in (vs.u, vs.temp))
        np.savez(path, u=np.roll(u, 1, -1), T=T)


if __name__ == "__main__":
    serve(Veros)
