"""Correcting a fitted model on held-out data. Each correction gives another fitted model.

Only the outermost estimator tunes, on one set of folds: a tagger inside another never does.
"""
