version: 1
title: "Chunking: CoNLL-2000"
data: conll2000
features: {type: WordFeatures}
metrics: [span_f1, accuracy, seconds]

models:
  LR: {type: LogisticRegression}
  ICRF: {type: ICRF}
  CRF: {type: CRF, margin: 5}
