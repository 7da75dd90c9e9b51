version: 1
title: Fields of references in Cora
description: >
  Published figures are from Stewart and Zemel, "Structure Learning in Sequential Data", on one
  unknown split. Ours are means over five splits of 350 and 150 references.

data: cora
features: {type: ReferenceFeatures, style: slides}
repeats: 5
jobs: -1
metrics: [macro_f1, mean_accuracy, instance_accuracy, seconds]
search_metric: mean_accuracy
compare: [[RBM-LR(2), LR], [RBM-CRF(2), CRF], [RBM(3), LR]]

models:
  LR:
    type: LogisticRegression
    tol: 1e-3
    search: &penalties {c2: [0.03, 0.1, 0.3]}
    published: {macro_f1: 0.769, mean_accuracy: 0.851, instance_accuracy: 0.160}
  MEMM: {type: MEMM, tol: 1e-3, search: *penalties}
  IMEMM: {type: IMEMM, tol: 1e-3, search: *penalties}
  CRF:
    type: CRF
    c2: 0.3
    published: {macro_f1: 0.877, mean_accuracy: 0.945, instance_accuracy: 0.660}
  ICRF: {type: ICRF, tol: 1e-3, search: *penalties}
  IOHMM: {type: IOHMM, n_states: 13, c2: 0.2, tol: 1e-3, n_init: 1}
  HRF: {type: HRF, n_states: 13, c2: 0.5, tol: 1e-3, n_init: 1}
  RBM-LR(2):
    type: RBMCRF
    base: {type: LogisticRegression, c2: 0.1}
    groups: &groups
      - {type: LabelFeatures, n_features: 10, offsets: 0:4}
      - {type: LabelFeatures, n_features: 10, offsets: 0:9}
      - {type: LabelFeatures, n_features: 10, offsets: 0:19}
    epochs: 15
    published: {macro_f1: 0.814, mean_accuracy: 0.901, instance_accuracy: 0.420}
  RBM-CRF(2):
    type: RBMCRF
    base: {type: CRF, c2: 0.3}    # the row CRF
    groups: *groups
    c2: 3
    epochs: 15
    published: {macro_f1: 0.894, mean_accuracy: 0.951, instance_accuracy: 0.653}
  RBM(3):
    type: RBMCRF
    base: {type: LogisticRegression, c2: 0.1}
    base_training: joint
    groups:
      - {type: LabelFeatures, n_features: 15, offsets: 0:1}
      - {type: LabelFeatures, n_features: 20, offsets: 0:2}
      - {type: LabelFeatures, n_features: 5, offsets: 0:9}
      - {type: LabelFeatures, n_features: 5, offsets: 0:19}
    c2: 10
    learning_rate: 0.02
    epochs: 15
    published: {macro_f1: 0.684, mean_accuracy: 0.768, instance_accuracy: 0.293}
