version: 1
title: What the SP-2 vector buys as the distance grows
description: >
  Four of the letters a-h open each sequence, and their capitals may not follow. After a run of
  fillers of the given length, the model must rank the four capitals that are still allowed.

datasets:
  0: {name: long_distance, distance: 0}
  10: {name: long_distance, distance: 10}
  30: {name: long_distance, distance: 30}
  100: {name: long_distance, distance: 100}
metrics: [ndcg5]
jobs: -1

models:
  n-gram: {type: NGramPredictor}
  simple: {type: LSTMPredictor, architecture: simple, size: 32, epochs: 10}
  sp2: {type: LSTMPredictor, architecture: sp2, size: 32, epochs: 10}
