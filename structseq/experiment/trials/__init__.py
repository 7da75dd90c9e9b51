"""One trial: a model's settings, a part of the data, a fit and its scores."""
