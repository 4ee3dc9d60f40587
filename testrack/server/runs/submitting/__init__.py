"""Step 1: a request becomes a run."""
