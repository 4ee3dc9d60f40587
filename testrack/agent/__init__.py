"""The Celery worker beside the devices."""
