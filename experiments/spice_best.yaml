version: 1
title: SPiCe with a mixture of predictors
description: >
  Published figures are from Shibata and Heinz (2016), "Predicting Sequential Data with LSTMs
  Augmented with Strictly 2-Piecewise Input Vectors". The row is the best of their six networks on
  each problem.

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
sum_over: all
metrics: [ndcg5, seconds]

models:
  n-gram: {type: NGramPredictor}
  mixture: {type: MixturePredictor}
  Shibata and Heinz:
    published:
      ndcg5: {1: 0.915, 2: 0.920, 3: 0.888, 4: 0.634, 6: 0.867, 8: 0.646, 9: 0.962,
              11: 0.529, 13: 0.592}
