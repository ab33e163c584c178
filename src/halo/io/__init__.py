"""Model files in, datasets out."""
