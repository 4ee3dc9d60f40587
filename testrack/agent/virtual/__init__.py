"""Virtual devices: real adbd daemons in sandboxes on this host, each with one Vulkan driver."""
