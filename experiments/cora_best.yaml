version: 1
title: The best model of Cora's references, one ingredient at a time
description: >
  Each row adds one thing to the row above. The published figure is Peng and McCallum's (2004), from
  one unknown split. Ours are means over five splits of 350 and 150 references.

data: cora
features: {type: ReferenceFeatures}
repeats: 5
jobs: -1
metrics: [macro_f1, accuracy, instance_accuracy, seconds]

models:
  ICRF: {type: ICRF, features: {type: ReferenceFeatures, style: slides}}
  rich features: {type: ICRF}
  edge features: {type: CRF}
  margin: {type: CRF, c2: 3, margin: 10, tol: 1e-4}
  best:
    type: CRF
    c2: 3
    margin: 10
    tol: 1e-4
    field_states: true
    published: {macro_f1: 0.915, accuracy: 0.954, instance_accuracy: 0.773}
