"""The server: it keeps the record of every run, and decides what the workers do."""
