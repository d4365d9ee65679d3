"""Choose a model's size by validation, and calibrate its intervals."""
