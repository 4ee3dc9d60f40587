"""From a source to a bundle of outputs."""
