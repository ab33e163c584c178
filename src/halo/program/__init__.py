"""What a model computes, as typed operations on typed arrays. It is the same on any split."""
