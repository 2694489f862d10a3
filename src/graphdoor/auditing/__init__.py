"""What a model owner calls: `scan`, `repair` and `audit`, in their own ids and names."""
