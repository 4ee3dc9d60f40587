"""A whole farm for the length of one command: Redis, the API, the workers and the devices."""
