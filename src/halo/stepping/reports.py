"""What a state remembers of its solves and of its steps, and the errors for those that failed."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import lax

from ..errors import RunError
from ..interpreter.clock import Clock
from ..language.quantities import reports_of
from ..program.program import Program
from .state import Arrays, State
from .step_length import ComingStep, improper_step

STEP_REPORTS = ("the step without a length", "the length that it asked for", "the time before it")
"""Of the first step for which `time.dt` was not positive and finite. Its number is -1 for none."""


def blank_reports(program: Program) -> Arrays:
    """The reports of a state on which nothing has been solved yet."""
    reports = {}
    for field in program.equations.solved:
        iterations, residual, failure = reports_of(field)
        reports[iterations.name] = jnp.zeros((), program.model.dtype)
        reports[residual.name] = jnp.zeros((), program.model.dtype)
        reports[failure.name] = jnp.int32(-1)
    if program.step_length:
        zero = jnp.zeros((), program.model.dtype)
        reports |= dict(zip(STEP_REPORTS, (jnp.int32(-1), zero, zero), strict=True))
    return reports


def with_step_report(reports: Arrays, clock: Clock, coming: ComingStep) -> Arrays:
    """The `STEP_REPORTS`, once this step has been taken."""
    assert clock.elapsed is not None
    is_first_failure = (reports[STEP_REPORTS[0]] < 0) & jnp.isnan(coming.length)
    new = lax.stop_gradient((clock.step, coming.asked, clock.elapsed[0]))
    return {
        name: jnp.where(is_first_failure, value, reports[name])
        for name, value in zip(STEP_REPORTS, new, strict=True)
    }


def require_proper_steps(state: State) -> None:
    """Raise RunError if a step on the way to this state had no positive, finite length."""
    if STEP_REPORTS[0] in state.reports and state.reports[STEP_REPORTS[0]] >= 0:
        step, asked, elapsed = (float(state.reports[name]) for name in STEP_REPORTS)
        raise improper_step(asked, int(step), state.timing[0] + elapsed)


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
    when, (start, dt) = f"in step {step + 1}", state.timing
    if dt is not None:
        when += f" (from t = {start + int(step) * dt:.12g})"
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
