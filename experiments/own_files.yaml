# An experiment on your own files. Copy it beside them, and change the names.
version: 1

data:
  train: train.conll        # relative to this file; the format is recognised
  test: test.conll          # or leave it out, and write  test_size: 0.2  or  folds: 5

features: {type: WordFeatures}    # or {type: Template, text: {file: my.template}}
metrics: [accuracy, macro_f1, seconds]

models:
  baseline: {type: LogisticRegression}
  CRF:
    type: CRF
    search:                 # each combination is cross-validated inside the training file
      c2: [0.1, 1]
      margin: [0, 5]
