"""Step 2: a run's suites become groups, and their tests become batches that wait for devices."""
