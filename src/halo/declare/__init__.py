"""What the user declares about space: grids, fields and boundary conditions. No JAX."""
