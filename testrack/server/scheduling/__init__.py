"""Which device runs which tests next."""
