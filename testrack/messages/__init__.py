"""What clients send to the API and get back. Importing these needs no server."""
