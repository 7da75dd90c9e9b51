# The paper's protocol: 840 runs of 45 epochs, which is months of work for two cores.
# docs/reproducing.md has the estimate. Spread it with --scheduler, or run a part:
#   structseq run spice_paper --data 4 --models sp2-400 --repeats 1
version: 1
title: SPiCe with the paper's recipe
description: >
  Published figures are from Shibata and Heinz (2016), "Predicting Sequential Data with LSTMs
  Augmented with Strictly 2-Piecewise Input Vectors".

datasets:
  1: {name: spice, problem: 1}
  2: {name: spice, problem: 2}
  3: {name: spice, problem: 3}
  4: {name: spice, problem: 4}
  6: {name: spice, problem: 6}
  7: {name: spice, problem: 7}
  8: {name: spice, problem: 8}
  9: {name: spice, problem: 9}
  10: {name: spice, problem: 10}
  11: {name: spice, problem: 11}
  12: {name: spice, problem: 12}
  13: {name: spice, problem: 13}
  14: {name: spice, problem: 14}
  15: {name: spice, problem: 15}
repeats: 10
drop_worst: 0.3
compare:
  - [sp2-400, simple-400]
  - [bigram-400, simple-400]
  - [sp2-600, simple-600]
  - [bigram-600, simple-600]
metrics: [ndcg5, seconds]

models:
  simple-400:
    type: LSTMPredictor
    architecture: simple
    recipe: paper
    size: 400
    published:
      ndcg5: {1: 0.906, 2: 0.920, 3: 0.884, 4: 0.615, 6: 0.848, 7: 0.717, 8: 0.646,
              9: 0.959, 10: 0.575, 11: 0.529, 12: 0.782, 13: 0.588, 14: 0.344, 15: 0.264}
  sp2-400:
    type: LSTMPredictor
    architecture: sp2
    recipe: paper
    size: 400
    published:
      ndcg5: {1: 0.915, 2: 0.919, 3: 0.884, 4: 0.614, 6: 0.855, 7: 0.718, 8: 0.646,
              9: 0.960, 10: 0.577, 11: 0.527, 12: 0.796, 13: 0.588, 14: 0.346, 15: 0.265}
  bigram-400:
    type: LSTMPredictor
    architecture: bigram
    recipe: paper
    size: 400
    published:
      ndcg5: {1: 0.836, 2: 0.878, 3: 0.848, 4: 0.633, 6: 0.836, 7: 0.730, 8: 0.630,
              9: 0.958, 10: 0.569, 12: 0.727, 13: 0.578, 14: 0.332, 15: 0.261}
  simple-600:
    type: LSTMPredictor
    architecture: simple
    recipe: paper
    size: 600
    published:
      ndcg5: {1: 0.909, 2: 0.920, 3: 0.888, 4: 0.619, 6: 0.863, 7: 0.736, 8: 0.645,
              9: 0.962, 10: 0.574, 11: 0.520, 12: 0.799, 13: 0.592, 14: 0.350, 15: 0.263}
  sp2-600:
    type: LSTMPredictor
    architecture: sp2
    recipe: paper
    size: 600
    published:
      ndcg5: {1: 0.915, 2: 0.920, 3: 0.886, 4: 0.616, 6: 0.867, 7: 0.736, 8: 0.644,
              9: 0.962, 10: 0.573, 11: 0.519, 12: 0.807, 13: 0.590, 14: 0.351, 15: 0.263}
  bigram-600:
    type: LSTMPredictor
    architecture: bigram
    recipe: paper
    size: 600
    published:
      ndcg5: {1: 0.769, 2: 0.838, 3: 0.831, 4: 0.634, 6: 0.828, 7: 0.747, 8: 0.614,
              9: 0.959, 10: 0.570, 12: 0.713, 13: 0.581, 14: 0.333, 15: 0.258}
