"""Files of tokens with a label each."""
