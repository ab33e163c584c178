"""Kernels as fused, vectorised C, compiled on first use and called through jax.ffi."""
