"""Blocks and ranks: the split of a grid, the transport protocol and the launcher."""
