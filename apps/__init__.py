"""Applications built on the runtime."""
