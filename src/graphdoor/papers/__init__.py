"""Each table and figure of both papers as a sweep, with the published values to judge it by.

The files in `values` transcribe the papers' tables: Song, Singh and Palanisamy for Krait, and
Yang et al. (2023) for PerCBA.
"""
