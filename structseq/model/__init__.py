"""Models as data that never changes, and the answers that they give. Nothing here trains."""
