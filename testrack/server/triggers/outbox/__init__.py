"""Work that calls the outside world, and must get done through outages and restarts."""
