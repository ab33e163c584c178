"""Solves linear systems whose matrix is a stencil, on any split. It sees no model."""
