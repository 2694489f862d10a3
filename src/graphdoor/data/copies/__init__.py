"""Copies of an owner's files that differ from them only in a list of changes."""
