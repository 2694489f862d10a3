"""The tables and figures of PerCBA's paper."""
