from plaintree.distributed.spill import Spilled

Shelf = Spilled
