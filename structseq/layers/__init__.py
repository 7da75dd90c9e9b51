"""CRF layers for your own network: `structseq.layers.torch` and `structseq.layers.keras`."""
