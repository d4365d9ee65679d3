"""Choose a tree's size and regularisation by validation, and calibrate its intervals."""
