# To run one network:  structseq run spice --models sp2
version: 1
title: SPiCe with the default recipe
description: >
  Published figures are from Shibata and Heinz (2016), "Predicting Sequential Data with LSTMs
  Augmented with Strictly 2-Piecewise Input Vectors". They are for size 400.
  Problem 14's test targets do not follow its training data, so it is left out of the sum.

datasets:
  1: {name: spice, problem: 1}
  2: {name: spice, problem: 2}
  3: {name: spice, problem: 3}
  4: {name: spice, problem: 4}
  6: {name: spice, problem: 6}
  8: {name: spice, problem: 8}
  9: {name: spice, problem: 9}
  11: {name: spice, problem: 11}
  13: {name: spice, problem: 13}
  14: {name: spice, problem: 14}
sum_over: [1, 2, 3, 4, 6, 8, 9, 11, 13]
metrics: [ndcg5, seconds]

models:
  simple:
    type: LSTMPredictor
    architecture: simple
    published:
      ndcg5: {1: 0.906, 2: 0.920, 3: 0.884, 4: 0.615, 6: 0.848, 8: 0.646, 9: 0.959,
              11: 0.529, 13: 0.588, 14: 0.344}
  sp2:
    type: LSTMPredictor
    architecture: sp2
    published:
      ndcg5: {1: 0.915, 2: 0.919, 3: 0.884, 4: 0.614, 6: 0.855, 8: 0.646, 9: 0.960,
              11: 0.527, 13: 0.588, 14: 0.346}
  bigram:
    type: LSTMPredictor
    architecture: bigram
    published:
      ndcg5: {1: 0.836, 2: 0.878, 3: 0.848, 4: 0.633, 6: 0.836, 8: 0.630, 9: 0.958,
              13: 0.578, 14: 0.332}
  combined:
    type: LSTMPredictor
    architecture: combined
