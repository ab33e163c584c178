"""Runs a model's program on blocks."""
