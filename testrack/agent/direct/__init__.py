"""The direct transport: a device that is plain processes on this host."""
