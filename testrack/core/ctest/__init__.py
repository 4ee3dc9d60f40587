"""CTest's tests, in a form that holds on any device, and CTest's rules for their outcomes."""
