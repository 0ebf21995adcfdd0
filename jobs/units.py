"""Sizes in bytes, and energy in joules."""

MIB = 2**20
GIB = 2**30
BINARY_UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40, "P": 2**50, "E": 2**60}
JOULES_PER_KWH = 3_600_000
