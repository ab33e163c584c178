"""The grid: its axes, where values sit on it, its lengths and volumes, and its sides."""
