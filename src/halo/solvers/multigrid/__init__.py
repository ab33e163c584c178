"""Conjugate gradients, and the geometric multigrid cycle that preconditions them."""
