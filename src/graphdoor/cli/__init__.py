"""The command line: arguments in, one library call, output out.

Commands import the library inside their bodies, so that help and argument errors need none of it.
"""
