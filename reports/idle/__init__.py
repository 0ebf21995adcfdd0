"""Running jobs that have stopped doing anything."""
