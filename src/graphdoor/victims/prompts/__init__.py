"""Prompt tuning of a frozen, pre-trained encoder."""
