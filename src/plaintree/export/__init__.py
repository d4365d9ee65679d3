"""A model as one expression (`expression`, built by `build`), and a printer of it for each language."""
