"""Notebooks executed into HTML reports. A template uses `template.gather` and `show`."""
