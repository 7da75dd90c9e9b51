version: 1
title: "Named entities: WNUT-17"
data: wnut17
features: {type: WordFeatures}
metrics: [span_f1, accuracy, seconds]

models:
  LR: {type: LogisticRegression}
  ICRF: {type: ICRF}
  CRF: {type: CRF, margin: 5}
