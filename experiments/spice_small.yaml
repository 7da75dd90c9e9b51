# About three core-hours, of which problem 1 takes two. To run a part:
#   structseq run spice_small --data 6 --models simple sp2 --repeats 2
version: 1
title: The paper's significant differences, with small networks
description: >
  The recipe of Shibata and Heinz (2016) at size 64, on the problems where they found that the SP-2
  vector or the bigrams help. On problem 1 their first learning rate, 0.1, leaves such a network
  knowing only the symbols' frequencies, so it starts at their second. Published figures are for
  their size 400.

datasets:
  1: {name: spice, problem: 1}
  4: {name: spice, problem: 4}
  6: {name: spice, problem: 6}
repeats: 7
drop_worst: 0.3
metrics: [ndcg5, seconds]
compare: [[sp2, simple], [bigram, simple], [sp2-0.03, simple-0.03]]

models:
  simple:
    <<: &network {type: LSTMPredictor, recipe: paper, size: 64}
    architecture: simple
    datasets: [4, 6]
    published: {ndcg5: {4: 0.615, 6: 0.848}}
  sp2:
    <<: *network
    architecture: sp2
    datasets: [6]
    published: {ndcg5: {6: 0.855}}
  bigram:
    <<: *network
    architecture: bigram
    datasets: [4, 6]
    published: {ndcg5: {4: 0.633, 6: 0.836}}
  simple-0.03:
    <<: [*network, &gentler {max_learning_rate: 0.03, datasets: [1]}]
    architecture: simple
    published: {ndcg5: {1: 0.906}}
  sp2-0.03:
    <<: [*network, *gentler]
    architecture: sp2
    published: {ndcg5: {1: 0.915}}
