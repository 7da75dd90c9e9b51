"""The training set: surveyed, encoded, and held in shards in memory, in a file or on a cluster."""
