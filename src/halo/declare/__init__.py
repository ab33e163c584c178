"""A model as the user states it. Nothing here compiles an equation or opens a file."""
