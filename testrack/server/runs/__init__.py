"""The way of a run: submitted, built, planned, recorded, closed."""
