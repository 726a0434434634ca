"""Small helpers: distributed, seeds, the hub, folders and timing."""
