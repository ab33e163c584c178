"""The transports that come with halo. Each is loaded, on demand, through its entry point."""
