"""The search for a column's best split, which rounds and blocks share. It works on groups of rows of equal value."""
