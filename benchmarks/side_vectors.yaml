version: 1
title: Do the side vectors still help a network that is trained for longer?
description: The default recipe at size 64, for 3 epochs and for 12.
datasets:
  4: {name: spice, problem: 4}
  6: {name: spice, problem: 6}
repeats: 2
metrics: [ndcg5]
compare: [[sp2-3, simple-3], [sp2-12, simple-12], [bigram-3, simple-3], [bigram-12, simple-12]]

models:
  simple-3: {<<: &brief {type: LSTMPredictor, size: 64, epochs: 3}, architecture: simple}
  sp2-3: {<<: *brief, architecture: sp2, datasets: [6]}
  bigram-3: {<<: *brief, architecture: bigram, datasets: [4]}
  simple-12: {<<: &longer {<<: *brief, epochs: 12}, architecture: simple}
  sp2-12: {<<: *longer, architecture: sp2, datasets: [6]}
  bigram-12: {<<: *longer, architecture: bigram, datasets: [4]}
