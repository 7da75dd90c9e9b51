"""The neural networks. No framework is imported until one is used."""
