"""Plumbing that every format shares: lines of text, rows of cells, JSON and XML."""
