"""The equation language: parse it, check its locations, and lower it to kernel graphs. No JAX."""
