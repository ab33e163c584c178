"""Back ends turn a kernel into a JAX computation."""
