version: 1
title: "Diseases in abstracts: the NCBI corpus"
data: ncbi
metrics: [span_f1, span_precision, span_recall, seconds]

models:
  Default: {type: SpanTagger}
  Word features: {type: SpanTagger, tagger: {type: ICRF, features: {type: WordFeatures}}}
