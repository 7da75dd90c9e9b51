# A first experiment. It needs no download and takes seconds:  structseq run quickstart
version: 1
title: "Quickstart: a label that depends on a distant token"
description: >
  Each sequence hides the patterns ABBBBD and CBBBBE among Qs. D and E look alike, so only the
  token five places back tells them apart. A model that links neighbouring labels alone must guess.

data: toy1
repeats: 3
metrics: [f1(D), f1(E), macro_f1, accuracy, instance_accuracy, seconds]

models:
  LR: {type: LogisticRegression}
  CRF:
    type: CRF
    search: {c2: [0.1, 1]}    # chosen by cross-validation inside the training part
