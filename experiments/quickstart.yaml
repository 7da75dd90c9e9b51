# A first experiment. It needs no download:  structseq run quickstart
version: 1
title: "Quickstart: a label that depends on a distant token"
description: >
  Each sequence hides the patterns ABBBBD and CBBBBE among Qs. D and E look alike, so only the
  token five places back tells them apart. A model that links neighbouring labels alone must guess.

data: toy1
repeats: 3
metrics: [f1(D), f1(E), accuracy, instance_accuracy, seconds]

models:
  LR: {type: LogisticRegression}    # labels each token by itself
  CRF: {type: CRF}                  # also scores each pair of neighbouring labels
  RBM-CRF:                          # also learns patterns of six labels in a row
    type: RBMCRF
    base: {type: LogisticRegression}
    groups:
      - {type: LabelFeatures, n_features: 2, offsets: 0:5}

afterword: |
  What this shows: the sequences hide the patterns ABBBBD and CBBBBE, in which D and E look
  alike. Only the label five places back tells them apart. Logistic regression (LR) sees one
  token and the CRF sees neighbouring labels, so both must guess. The RBM-CRF learns patterns of
  six labels. "Instance accuracy" is the share of sequences with every label right.

  What to type next:
    structseq check FILE                  show how a file of your own would be read
    structseq train FILE --out my.model   train on it
    structseq tag my.model NEW_FILE       label new text
    structseq run cora                    compare ten models on real references
