"""What attempts mean. Nothing here does I/O."""
