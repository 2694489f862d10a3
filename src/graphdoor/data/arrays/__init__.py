"""Graphs that are held as named arrays: by PyG, OGB, DeepRobust, a dict or an .npz file."""
