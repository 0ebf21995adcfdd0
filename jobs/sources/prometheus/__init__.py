"""Job measurements from a Prometheus server."""
