"""Any sum, by any dimension. Pages ask `Sums` about one cluster, and `query` joins clusters."""
