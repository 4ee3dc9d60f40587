"""Asking CTest for the tests of a build folder, and making them fit for any device."""
