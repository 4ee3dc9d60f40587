"""Running a batch of tests on a device that has their files."""
