"""The grid: its axes, where values sit on it, its geometry, and its sides."""
