"""Runs passes one at a time in JAX. `xla` always does, and `native` does under a derivative."""
