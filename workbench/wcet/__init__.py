"""How long a task can take: tails, checks and the verdict."""
