"""Trials and their results: the only code that holds test labels and the true hosts."""
