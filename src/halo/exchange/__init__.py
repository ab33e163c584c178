"""Who sends what to whom (plain data, no JAX), and the one executor that carries it out."""
