"""`python -m countclass` is the same as `countclass`."""

from countclass.cli import main

if __name__ == "__main__":
    main()
