"""Static vectors of words, and the small networks over them. Nothing here needs PyTorch."""
