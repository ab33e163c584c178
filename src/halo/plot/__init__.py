"""Pictures of a run's output."""
