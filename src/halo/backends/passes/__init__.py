"""Runs passes one at a time in JAX. `xla` always does, and `native` for second derivatives."""
