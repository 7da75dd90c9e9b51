"""Running trials, here or on a cluster, and storing them so that a run can resume."""
