"""Where did the cluster's time go? Everything here starts from the rollups."""
