"""Experiments that drive a source, often in a loop with an analysis."""
