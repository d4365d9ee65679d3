"""`python -m plaintree` is the command."""

from plaintree.cli import main

main()
