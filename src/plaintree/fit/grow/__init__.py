"""Grow exact trees: histograms for large nodes, presorted blocks for small ones."""
