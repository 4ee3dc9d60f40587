"""Testrack: native GPU tests, run on phones and virtual devices. No module in here is public."""
