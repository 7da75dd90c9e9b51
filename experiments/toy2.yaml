version: 1
title: "Toy problem 2: noisy runs of several lengths"
description: >
  Published figures are from Stewart and Zemel, "Structure Learning in Sequential Data", with times
  on their hardware. The generator is a reconstruction, whose options were fitted to the
  slides' rows LR and CRF with their other results in view. Ceiling is its own posterior.

data: {name: toy2, interior: 0.75, rate: 0.17, length: 20}
repeats: 5
jobs: -1
metrics: [f1(A), f1(B), macro_f1, mean_accuracy, instance_accuracy, seconds]
search_folds: 5
search_metric: accuracy
compare: [[RBM(1), CRF], [RBM(2), CRF], [IOHMM-EM, CRF], [HRF-EM, CRF], [HRF, CRF]]

models:
  LR:
    type: LogisticRegression
    published: {f1(A): 0.739, f1(B): 0.659, seconds: 158.01, macro_f1: 0.83, mean_accuracy: 0.908, instance_accuracy: 0.212}
  MEMM:
    type: MEMM
    published: {seconds: 11.08}
  IMEMM:
    type: IMEMM
    published: {seconds: 430.17}
  CRF:
    type: CRF
    published: {f1(A): 0.822, f1(B): 0.844, seconds: 229.09, macro_f1: 0.8861, mean_accuracy: 0.937, instance_accuracy: 0.523}
  ICRF:
    type: ICRF
    published: {seconds: 389.81}
  IOHMM-EM:    # as in the slides, whose cross-validation chose 8 states
    type: IOHMM
    <<: &one_start_of_em {n_states: 8, solver: em, n_init: 1}
    published: {f1(A): 0.717, f1(B): 0.734, seconds: 7344.3, macro_f1: 0.815, mean_accuracy: 0.9, instance_accuracy: 0.179}
  HRF-EM:
    type: HRF
    <<: *one_start_of_em
    published: {f1(A): 0.7128, f1(B): 0.739, seconds: 5769.5, macro_f1: 0.814, mean_accuracy: 0.898, instance_accuracy: 0.184}
  IOHMM:    # our training: L-BFGS, and a race of starts
    type: IOHMM
    <<: &searched
      n_init: 4
      search: {n_states: &states [2, 4, 8, 12]}
      sweep: {n_states: *states}
      repeats: 3
  HRF:
    type: HRF
    <<: *searched
  RBM(1):
    type: RBMCRF
    base: {type: LogisticRegression}
    groups:
      - {type: LabelFeatures, n_features: 9, offsets: 0:1}
    published: {f1(A): 0.8037, f1(B): 0.829, seconds: 13491, macro_f1: 0.876, mean_accuracy: 0.934, instance_accuracy: 0.527}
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
    published: {f1(A): 0.83, f1(B): 0.85, seconds: 19795, macro_f1: 0.892, mean_accuracy: 0.942, instance_accuracy: 0.639}
  Product: {type: ProductTagger, n_init: 16, repeats: 3}
  Ceiling: {type: Ceiling}
