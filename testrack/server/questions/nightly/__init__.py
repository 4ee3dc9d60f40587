"""What changed since the earlier runs of a schedule, each of which is a night."""
