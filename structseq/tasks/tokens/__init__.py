"""Tokens with a label each."""
