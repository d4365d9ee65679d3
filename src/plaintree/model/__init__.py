"""What a fitted model is: its columns, settings, tree or scorecard, conditions and file."""
