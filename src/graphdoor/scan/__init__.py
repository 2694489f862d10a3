"""Finding poisoned nodes."""
