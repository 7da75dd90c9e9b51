"""Trainers, which take a model and data, and return a better model."""
