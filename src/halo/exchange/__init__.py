"""Which ghosts each block gets from where, as a plan, and the executor that follows one."""
