"""Expressions as text: how it is parsed, written from Python, and computed at single points."""
