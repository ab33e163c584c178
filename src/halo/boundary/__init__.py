"""Boundary conditions: what each puts beyond a wall, and how a field's are written."""
