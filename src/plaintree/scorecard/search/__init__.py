"""Choose a scorecard's lines, and fit their amounts."""
