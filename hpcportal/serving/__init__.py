"""The web server, and the poll loop that runs beside it."""
