"""What is known: platforms, events, bundled programs and kernels."""
