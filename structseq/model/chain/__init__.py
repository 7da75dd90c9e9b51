"""A model that is one chain: its states, its weights, and how they score a batch."""
