"""`python -m lagrange_control` is the `lagrange` command."""

import sys

from lagrange_control.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
