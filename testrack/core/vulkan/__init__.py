"""What a SPIR-V module needs, what a device offers, and which device can run which module."""
