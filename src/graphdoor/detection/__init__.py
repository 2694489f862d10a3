"""The detectors. Each scores nodes; none is told the hosts or the target."""
