"""The front pages, which gather the answers of the other subjects."""
