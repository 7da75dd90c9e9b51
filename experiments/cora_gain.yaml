version: 1
title: When do label features gain on their base?
description: >
  The label features of the slides' RBM-CRF(2) on bases of several strengths, with 50, 150 or all
  350 training references. The rows marked 4191 have as many features as the slides, and give all
  of them to the CRF's edges. Published figures are from Stewart and Zemel, on one unknown split.

datasets:
  50: {name: cora, n_train: 50}
  150: {name: cora, n_train: 150}
  350: {name: cora}
features: {type: ReferenceFeatures, style: slides}
repeats: 5
jobs: -1
metrics: [macro_f1, mean_accuracy]
compare:
  - [RBM-LR, LR]
  - [RBM-weak, weak]
  - [RBM-CRF, CRF]
  - [RBM-CRF 4191, CRF 4191]

models:
  LR: &lr {type: LogisticRegression, c2: 0.1}
  RBM-LR:
    type: RBMCRF
    base: *lr
    groups: &groups
      - {type: LabelFeatures, n_features: 10, offsets: 0:4}
      - {type: LabelFeatures, n_features: 10, offsets: 0:9}
      - {type: LabelFeatures, n_features: 10, offsets: 0:19}
  weak: {<<: &weak {type: CRF, c2: 10}, datasets: [350]}
  RBM-weak: {<<: &rbm {type: RBMCRF, groups: *groups, c2: 3}, base: *weak, datasets: [350]}
  CRF: &crf {type: CRF, c2: 0.3}
  RBM-CRF: {<<: *rbm, base: *crf}
  CRF 4191:
    <<: &full {<<: *crf, edge_features: all}
    features: &slides {type: ReferenceFeatures, style: slides, n_words: 1374}
    datasets: [350]
    published: {macro_f1: {350: 0.877}, mean_accuracy: {350: 0.945}}
  RBM-CRF 4191:
    <<: *rbm
    base: *full
    features: *slides
    datasets: [350]
    published: {macro_f1: {350: 0.894}, mean_accuracy: {350: 0.951}}
