"""Turn any frame into encoded columns that kernels can read."""
