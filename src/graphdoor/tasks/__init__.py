"""Learning tasks: what one example is, how examples are split, and how predictions are scored."""
