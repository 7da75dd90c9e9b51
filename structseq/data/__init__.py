"""The values that pass between the layers: batches, rows, labels and symbols."""
