"""The taggers as estimators: their arguments and equations, and the wiring of the layers below."""
