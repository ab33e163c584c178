"""A whole run as a process: progress, signals, records and checkpoints."""
