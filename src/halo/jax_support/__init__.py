"""What halo builds on the less stable parts of JAX: primitives of its own, and XLA's habits."""
