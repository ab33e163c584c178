"""The state of a simulation, and the pure functions that take it from one time to another."""
