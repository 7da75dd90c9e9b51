version: 1
title: "Parts of speech: UD English-EWT, from its development part"
data: ewt
features: {type: WordFeatures}
metrics: [accuracy, instance_accuracy, seconds]

models:
  LR: {type: LogisticRegression}
  ICRF: {type: ICRF}
  CRF: {type: CRF, margin: 5}
