version: 1
title: Label features on a base that is scored out of fold
data: cora
features: {type: ReferenceFeatures, style: slides}
repeats: 5
metrics: [macro_f1, mean_accuracy, instance_accuracy]
compare: [[RBM-CRF(2), base]]

models:
  base: {type: OutOfFold}
  RBM-CRF(2):
    type: OutOfFold
    groups:
      - {type: LabelFeatures, n_features: 10, offsets: 0:4}
      - {type: LabelFeatures, n_features: 10, offsets: 0:9}
      - {type: LabelFeatures, n_features: 10, offsets: 0:19}
