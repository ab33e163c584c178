"""Kernels: arithmetic on arrays at integer offsets. They know no staggering and no transport."""
