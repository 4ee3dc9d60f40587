"""Test output in, attempts out. Nothing here does I/O."""
