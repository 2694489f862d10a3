"""Showing results. Nothing here trains."""
