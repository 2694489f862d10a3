"""What every layer needs: errors, array types, random streams, progress and the disk cache."""
