"""The dashboard: pages rendered on the server, behind the API's tokens."""
