"""Interactive shells over the public functions."""
