"""What a run stores: its records, its series and its checkpoints."""
