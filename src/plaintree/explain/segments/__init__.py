"""Compare new rows with training, a leaf or a line at a time."""
