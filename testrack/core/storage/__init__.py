"""Files named by their SHA-256, and sets of them."""
