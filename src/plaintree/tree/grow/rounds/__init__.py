"""Search large nodes a batch at a time: sum their rows in bins, then look inside the bins that could hold a split."""
