"""Pretrained transformers that give a vector for each token, frozen or trained further."""
