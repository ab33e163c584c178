"""Model files: reading them, writing them, and their JSON Schema."""
