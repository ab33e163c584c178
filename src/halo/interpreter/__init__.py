"""Carries out a schedule on one block, as a JAX computation."""
