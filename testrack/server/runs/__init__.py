"""The way of a run: submitting, planning, leasing and recording."""
