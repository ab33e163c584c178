"""Sparse matrices: halos with irregular neighbours, on the same transports."""
