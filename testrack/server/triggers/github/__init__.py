"""Runs for pull requests: from the webhook to the commit status and the comment."""
