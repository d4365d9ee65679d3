"""How far a step under a link may go."""

#: The most that one step of Newton's method changes a logarithm, since its quadratic holds only nearby.
LONGEST_STEP = 2.0
