"""`python -m hetersim`."""

from hetersim.cli import main

if __name__ == "__main__":
    main()
