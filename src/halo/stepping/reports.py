"""What a state remembers of its solves, and the error for one that did not converge."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np

from ..errors import RunError
from ..language.quantities import reports_of
from ..program.program import Program
from .state import Arrays, State


def blank_reports(program: Program) -> Arrays:
    """The reports of a state on which nothing has been solved yet."""
    reports = {}
    for field in program.equations.solved:
        iterations, residual, failure = reports_of(field)
        reports[iterations.name] = jnp.zeros((), program.model.dtype)
        reports[residual.name] = jnp.zeros((), program.model.dtype)
        reports[failure.name] = jnp.int32(-1)
    return reports


def require_convergence(program: Program, state: State, advice: str = "") -> None:
    """Raise RunError for the earliest solve that did not converge on the way to this state."""
    failures = {name: int(state.reports[reports_of(name).failure.name]) for name in program.solved}
    if not (failed := [name for name, step in failures.items() if step >= 0]):
        return
    field = min(failed, key=failures.__getitem__)
    iterations, residual, step = (np.asarray(state.reports[r.name]) for r in reports_of(field))
    # A field may be solved for in several items, of which any with a limit this low could be it.
    systems = [each for each in program.solved[field] if not each.is_direct]
    system = next((each for each in systems if each.max_iterations == iterations), systems[0])
    time = program.model._time
    when = f"in step {step + 1} (from t = {time.start + int(step) * time.dt:.12g})"
    remedy = "Raise max_iterations or the tolerance, or check that the equation has a solution."
    if system.method == "multigrid":
        remedy += (
            " If its coefficients change sign, use method=krylov. If data or changing fields "
            "make them differ greatly between the axes, write their typical sizes as numbers."
        )
    if program.model.dtype == "float32":
        remedy += " An ill-conditioned equation may need `dtype: float64`."
    raise RunError(
        f"the solve for {' and '.join(each.name for each in system.unknowns)} did not converge "
        f"{when if state.step else 'in the initial state, at step 0'}: after {iterations:g} "
        f"{'iteration' if iterations == 1 else 'iterations'} of {system.method} the residual is "
        f"{residual:.3g}, and the tolerance is {system.tolerance:.3g}\n  {remedy}{advice}"
    )
