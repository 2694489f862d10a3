"""PerCBA (Yang et al. 2023): a clean-label backdoor against semi-supervised node classification."""
