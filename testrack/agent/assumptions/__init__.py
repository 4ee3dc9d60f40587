"""`testrack doctor --device`: each thing that Testrack assumes of a device, tried on that device."""
