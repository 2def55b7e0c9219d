"""Generates, saves and replays tests that expose poor memory performance in GPU kernels."""
