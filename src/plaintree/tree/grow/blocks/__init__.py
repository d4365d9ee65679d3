"""Grow the whole subtree of a small node in one kernel, from a copy of its rows."""
