"""Training one chain: which weights exist, the likelihood, and the trainers."""
