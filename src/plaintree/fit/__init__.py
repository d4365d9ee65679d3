"""From encoded rows to a fitted model. `pipeline` is the way in."""
