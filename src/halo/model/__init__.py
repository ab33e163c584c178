"""A whole model, and the program of (exchange, kernel) stages that it lowers to. No JAX."""
