"""The attacks, one package per method."""
