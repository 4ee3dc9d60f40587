"""What the server, the builder and the agent all need. It imports none of them."""
