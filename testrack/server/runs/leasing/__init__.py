"""Step 3: workers are granted devices and builds, and lose them again."""
