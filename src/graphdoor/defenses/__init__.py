"""The defences, one file per method. None is told anything about the attack."""
