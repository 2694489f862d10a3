"""Loading, saving, copying and comparing graphs."""
