"""Kernels as jax.numpy, which runs wherever JAX does."""
