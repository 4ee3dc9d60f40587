"""The long-running services: their settings, and how each is put together."""
