"""A switch for a process that only tags with a saved model.

Importing scikit-learn takes longer than all else that `structseq tag` does for a short input, and
a loaded model needs nothing of it. So that command's process builds the models on `object`.
"""

tags_only = False
