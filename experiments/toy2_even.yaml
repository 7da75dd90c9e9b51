version: 1
title: "Toy problem 2, with an even mixture inside the long runs"
description: >
  As toy2, but the four inner tokens of a long run say nothing of its label. The slides call the
  interior a mixture, and do not give its weights.

data: {name: toy2, interior: 0.5, rate: 0.17, length: 20}
repeats: 5
jobs: -1
metrics: [f1(A), f1(B), macro_f1, mean_accuracy, instance_accuracy, seconds]
compare: [[RBM(2), CRF]]

models:
  LR: {type: LogisticRegression}
  CRF: {type: CRF}
  RBM(2):
    type: RBMCRF
    base: {type: LogisticRegression}
    groups:
      - {type: LabelFeatures, n_features: 9, offsets: 0:1}
      - {type: LabelFeatures, n_features: 3, offsets: 0:7}
    # A whole run changes between A and B only rarely, so the sampler needs many sweeps.
    cd_steps: 30
    n_sweeps: 300
    c2: 0.2
    epochs: 150
    learning_rate: 0.02
  Ceiling: {type: Ceiling}
