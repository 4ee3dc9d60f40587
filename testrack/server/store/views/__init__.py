"""Queries for the dashboard, which look over many results or runs."""
