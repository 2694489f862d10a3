"""A graph as tables: in files, in data frames or in NetworkX."""
