"""Records in; rows and sums out."""
