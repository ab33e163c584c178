"""How data is matched to a model's grid, points and clock."""
