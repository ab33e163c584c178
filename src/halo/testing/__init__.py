"""Proves exchanges right."""
