"""Data from files and arrays: how it is opened, and how it is matched to a model."""
