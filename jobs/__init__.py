"""Facts: what the schedulers said, stored once and summed by day."""
