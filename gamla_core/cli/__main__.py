"""`python -m gamla_core.cli` is `gamla`."""

from gamla_core.cli import main

if __name__ == "__main__":
    main()
