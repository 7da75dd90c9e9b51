"""The trainers of those models."""
