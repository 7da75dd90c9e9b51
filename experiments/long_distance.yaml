version: 1
title: Which dependencies the side vectors help with
description: >
  In the numbered data sets, four of the letters a-h open each sequence, and their capitals may not
  follow. After that many fillers, the model must rank the four capitals that are still allowed.
  In the other four the last symbol is Y or N, after 20 fillers. It says whether there was an a
  (SP-2), whether an a came before a b (SP-3), whether the last two fillers are the same (local),
  or whether the number of a's is odd (parity).

datasets:
  0: {name: long_distance, distance: 0}
  10: {name: long_distance, distance: 10}
  30: {name: long_distance, distance: 30}
  100: {name: long_distance, distance: 100}
  SP-2: {<<: &grid {name: subregular, distance: 20, n_train: 1000}, language: sp2}
  SP-3: {<<: *grid, language: sp3}
  local: {<<: *grid, language: local}
  parity: {<<: *grid, language: parity}
repeats: 3
metrics: [ndcg5, top1_accuracy]
jobs: -1

models:
  n-gram: {type: NGramPredictor}
  simple: {<<: &network {type: LSTMPredictor, size: 32, epochs: 10}, architecture: simple}
  sp2: {<<: *network, architecture: sp2}
  sp3: {<<: *network, architecture: sp2, k: 3, datasets: &languages [SP-2, SP-3, local, parity]}
  bigram: {<<: *network, architecture: bigram, datasets: *languages}
