"""The user's own training, as a black box."""
