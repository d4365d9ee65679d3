"""All that is particular to a scorecard. `model/kinds.py` lists what shared code calls here."""
