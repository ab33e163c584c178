"""The order in which a program's work is done, for one split and one back end."""
