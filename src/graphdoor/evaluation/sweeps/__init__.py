"""Many cells, several seeds each, in a folder from which the same command resumes."""
