"""The work behind `kinds.tokens`: files of labelled tokens to train on, score and tag."""
