"""Files of symbol sequences, and SPiCe's rankings and targets."""
