"""`python -m modelspec`."""

from modelspec.cli import main

if __name__ == "__main__":
    main()
