version: 1
title: A stored experiment
data: toy2
repeats: 2
metrics: [accuracy, f1(A)]
search_folds: 2
compare: [[ICRF, LR]]
models:
  LR: {type: LogisticRegression, c2: 1e-1, published: {accuracy: 0.908}}
  ICRF: {type: ICRF, search: {c2: [0.1, 100]}, sweep: {c2: [0.1, 100]}}
  Ceiling: {type: Ceiling}
