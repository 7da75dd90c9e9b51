version: 1
title: "Toy problem 1: a label that depends on a distant token"
description: >
  Published figures are from Stewart and Zemel, "Structure Learning in Sequential Data", with times
  on their hardware. The generator is a reconstruction. D and E look alike, and only the token
  five places back tells them apart.

data: toy1
repeats: 5
jobs: -1
metrics: [f1(D), f1(E), macro_f1, mean_accuracy, instance_accuracy, seconds]
compare: [[HRF-EM, CRF], [RBM(2), CRF]]

models:
  LR:
    type: LogisticRegression
    published: {f1(D): 0.0, f1(E): 0.665, seconds: 29.87, macro_f1: 0.778, mean_accuracy: 0.975, instance_accuracy: 0.26}
  MEMM:
    type: MEMM
    published: {seconds: 14.76}
  IMEMM:
    type: IMEMM
    published: {seconds: 246.62}
  CRF:
    type: CRF
    published: {f1(D): 0.0, f1(E): 0.665, seconds: 387.09, macro_f1: 0.778, mean_accuracy: 0.975, instance_accuracy: 0.26}
  ICRF:
    type: ICRF
    published: {seconds: 118.07}
  IOHMM-EM:    # as in the slides
    type: IOHMM
    n_states: 3
    <<: &one_start_of_em {solver: em, n_init: 1}
    published: {f1(D): 1.0, f1(E): 1.0, seconds: 2169.6, macro_f1: 1.0, mean_accuracy: 1.0, instance_accuracy: 1.0}
  HRF-EM:
    type: HRF
    n_states: 3
    <<: *one_start_of_em
    published: {f1(D): 0.795, f1(E): 0.808, seconds: 3307.1, macro_f1: 0.934, mean_accuracy: 0.99, instance_accuracy: 0.52}
  IOHMM: {type: IOHMM, n_states: 3}    # our training: L-BFGS, and a race of up to 64 starts
  HRF: {type: HRF, n_states: 3}
  RBM(1):
    type: RBMCRF
    base: {type: LogisticRegression}
    groups:
      - {type: LabelFeatures, n_features: 1, offsets: 0:5}
    published: {f1(D): 0.992, f1(E): 0.992, seconds: 424.65, macro_f1: 0.997, mean_accuracy: 0.999, instance_accuracy: 0.98}
  RBM(2):
    type: RBMCRF
    base: {type: LogisticRegression}
    groups:
      - {type: LabelFeatures, n_features: 2, offsets: 0:5}
    published: {f1(D): 0.996, f1(E): 0.996, seconds: 945.44, macro_f1: 0.999, mean_accuracy: 0.999, instance_accuracy: 0.99}
  RBM(3):
    type: RBMCRF
    base: {type: LogisticRegression}
    groups:
      - {type: LabelFeatures, n_features: 3, offsets: 0:5}
    published: {f1(D): 0.972, f1(E): 0.967, macro_f1: 0.988, mean_accuracy: 0.998, instance_accuracy: 0.92}
  RBM(6):
    type: RBMCRF
    base: {type: LogisticRegression}
    groups:
      - {type: LabelFeatures, n_features: 6, offsets: 0:5}
    published: {seconds: 27201}
  Product: {type: ProductTagger, n_init: 16, repeats: 3}
