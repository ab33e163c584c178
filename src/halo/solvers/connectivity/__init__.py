"""Finds the connected regions in which a matrix leaves a constant free."""
