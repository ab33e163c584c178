"""Solves tridiagonal systems along whole lines of the grid."""
