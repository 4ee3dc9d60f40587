"""The pytest plugin: a `device` fixture, and markers that choose the device."""
