"""The command line. A command imports the server's libraries only if it needs them: they are slow to load."""
