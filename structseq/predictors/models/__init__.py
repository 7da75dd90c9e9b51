"""Frozen models of the next code. Nothing here trains, or imports scikit-learn."""
