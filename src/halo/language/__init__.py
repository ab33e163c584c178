"""The expression language: it is parsed, checked for location, and turned into graphs."""
