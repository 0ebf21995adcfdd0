"""Text or HTTP in, typed records out. Nothing here imports Django."""
