"""Training a chain, and a small network under it, on what a teacher believes."""
