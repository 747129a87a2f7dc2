"""Training jobs, comparisons, and the papers' reproductions."""
