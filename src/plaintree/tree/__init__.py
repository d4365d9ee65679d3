"""All that is particular to a regression tree. `model/kinds.py` lists what shared code calls here."""
