"""Linear leaves: sums of products for each node, splits chosen by refitting, and the printed formulas."""
