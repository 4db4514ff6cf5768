"""Run the command line as `python -m ringwise`."""

from ringwise.cli.app import main

if __name__ == "__main__":
    raise SystemExit(main())
