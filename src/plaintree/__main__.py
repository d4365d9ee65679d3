"""`python -m plaintree` is the command."""

from plaintree.cli import main

if __name__ == "__main__":
    main()
