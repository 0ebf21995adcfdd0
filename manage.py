#!/usr/bin/env python3
"""The same as the `hpcportal` command."""

from hpcportal.__main__ import main

if __name__ == "__main__":
    main()
