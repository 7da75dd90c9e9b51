version: 1
title: Handwritten words
description: >
  Each repeat tests on one of the ten folds. Published figures are from van der Maaten, Welling and
  Saul (2011). The folds share their 55 words, so wide label
  features gain partly by learning that list; in "new words" they share none.

datasets:
  same words: {name: ocr}
  new words: {name: ocr, new_words: true}
repeats: 10
jobs: -1
metrics: [accuracy, instance_accuracy, seconds]

models:
  ICRF:
    type: ICRF
    published: {accuracy: {same words: 0.858}}
  pixel features:
    type: RBMCRF
    base: {type: ICRF}
    base_training: joint
    groups:
      - {type: LabelFeatures, n_features: 200, offsets: [0], observation_offsets: [0]}
    c2: 0.1
    published: {accuracy: {same words: 0.9595}}
  joint:
    type: RBMCRF
    base: {type: ICRF}
    base_training: joint
    groups:
      - {type: LabelFeatures, n_features: 200, offsets: [0], observation_offsets: [0]}
      - {type: LabelFeatures, n_features: 100, offsets: 0:3}
    c2: 0.1
  induced: {type: RBMCRF, groups: induce, base: {type: ICRF}}
