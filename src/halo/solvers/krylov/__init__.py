"""A preconditioned Krylov method, for any matrix."""
