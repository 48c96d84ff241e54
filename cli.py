"""Runs the command line from a checkout: `python cli.py search --dataset cora`."""

from sane.cli import main

if __name__ == "__main__":
    main()
