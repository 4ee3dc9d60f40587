"""The SQL record, and the logs and blobs beside it."""
