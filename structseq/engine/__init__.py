"""Inference on scores. It has never heard of features or models."""
