version: 1
title: "Toy problem 3: two memories at once"
description: >
  Published figures are from Stewart and Zemel, "Structure Learning in Sequential Data", with times
  on their hardware. The generator is a reconstruction. R repeats the last A or B, and the I's
  alternate.

data: toy3
repeats: 5
jobs: -1
metrics: [error(A), error(B), error(R), error(I), macro_f1, mean_accuracy, instance_accuracy, seconds]
compare: [[RBM(2), CRF], [HRF-EM, CRF]]

models:
  LR:
    type: LogisticRegression
    published: {error(R): 0.482, error(I): 0.444, macro_f1: 0.757, mean_accuracy: 0.764, instance_accuracy: 0.0}
  MEMM: {type: MEMM}
  IMEMM: {type: IMEMM}
  CRF:
    type: CRF
    published: {error(R): 0.114, error(I): 0.425, macro_f1: 0.913, mean_accuracy: 0.913, instance_accuracy: 0.01}
  ICRF: {type: ICRF}
  IOHMM-EM:    # as in the slides
    type: IOHMM
    n_states: 4
    <<: &one_start_of_em {solver: em, n_init: 1}
    published: {error(R): 0.018, error(I): 0.462, macro_f1: 0.948, mean_accuracy: 0.948, instance_accuracy: 0.05}
  HRF-EM:
    type: HRF
    n_states: 4
    <<: *one_start_of_em
    published: {error(R): 0.001, error(I): 0.413, macro_f1: 0.96, mean_accuracy: 0.96, instance_accuracy: 0.07}
  IOHMM: {type: IOHMM, n_states: 4, n_init: 32}    # our training: L-BFGS, and a race of starts
  HRF: {type: HRF, n_states: 4}
  RBM(1):
    type: RBMCRF
    base: {type: LogisticRegression}
    groups:
      - {type: LabelFeatures, n_features: 4, offsets: 0:1, observation_offsets: 0:1}
    published: {error(R): 0.125, error(I): 0.472, macro_f1: 0.904, mean_accuracy: 0.904, instance_accuracy: 0.01}
  RBM(2):
    type: RBMCRF
    base: {type: LogisticRegression}
    groups:
      - {type: LabelFeatures, n_features: 4, offsets: 0:1, observation_offsets: 0:1}
      - {type: LabelFeatures, n_features: 4, offsets: 0:3, observation_offsets: 0:3}
    published: {error(R): 0.048, error(I): 0.45, macro_f1: 0.937, mean_accuracy: 0.937, instance_accuracy: 0.04}
  Product: {type: ProductTagger, repeats: 3}
