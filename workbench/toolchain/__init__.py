"""From source text to something that a platform can run."""
