"""Transforms along one axis, to the modes of an operator and back."""
