"""Any question about the runs: its words, its answer, and the labels that a site adds."""
