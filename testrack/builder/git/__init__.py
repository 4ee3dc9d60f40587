"""Commits as files, made by git itself."""
