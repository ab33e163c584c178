"""The public `Simulation`, which joins a program, a schedule, a transport and the data."""
