"""The exchange on its own, for people who have their own JAX step."""
