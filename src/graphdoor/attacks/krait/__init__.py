"""Krait (Song, Singh and Palanisamy): a backdoor against graph prompt tuning."""
