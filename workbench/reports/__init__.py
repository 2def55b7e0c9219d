"""Notebooks executed into HTML reports."""
