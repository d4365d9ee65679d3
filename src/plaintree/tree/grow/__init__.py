"""Grow exact trees: large nodes in `rounds` of histograms, small ones in `blocks`, both with the search in `split`."""
