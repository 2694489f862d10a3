"""The tables and figures of Krait's paper."""
