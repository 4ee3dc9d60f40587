"""Put a suite's files on a device. Only changes travel."""
