"""Fit and predict on Dask frames, with the same grower and kernels."""
