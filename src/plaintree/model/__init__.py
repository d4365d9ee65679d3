"""What a fitted model of any kind is: its columns, settings, link, conditions, intervals and file."""
