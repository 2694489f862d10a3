"""The attacks. Each is a file or a small package, with its settings."""
