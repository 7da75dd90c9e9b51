"""Plumbing that knows nothing of sequences or models."""
