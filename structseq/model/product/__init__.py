"""A chain times experts."""
