version: 1
title: The next activity in event logs
description: >
  The earliest two thirds of each log's cases are for training. Every prefix of the others is
  scored, from the empty one to the whole case.

datasets:
  BPI12-W: bpi12w
  Helpdesk: helpdesk
  Helpdesk XES: helpdesk_xes
metrics: [accuracy, top3_accuracy, log_loss, edit_similarity, seconds]

models:
  n-gram: {type: NGramPredictor}
  boosted: {type: BoostedPredictor}
  mixture: {type: MixturePredictor}
