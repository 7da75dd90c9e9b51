"""A name that sklearn-crfsuite exports from here."""

from sklearn.base import BaseEstimator

__all__ = ["BaseEstimator"]
