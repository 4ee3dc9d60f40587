"""Workers are granted devices and builds, and lose them again."""
