"""The one path from a file to a model and back, for the command, Python and experiments.

`structseq tag` imports every task, so they import estimators inside the methods that need them.
"""
