"""The tables. Times are seconds since the epoch, on the server's clock.

A `scope` is empty on a farm. A local run draws its own, so that runs which share a home never take each
other's work or devices.
"""
