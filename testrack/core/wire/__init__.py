"""What every worker uses: the Celery app, API messages, the HTTP client and the blob cache."""
