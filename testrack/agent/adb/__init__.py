"""The one way to a device, be it a phone or a virtual device: through an adb server."""
