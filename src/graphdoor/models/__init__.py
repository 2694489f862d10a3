"""Two-layer networks, on tuned kernels or on PyG's layers.

Both paths work on NumPy arrays and return a result together with its *pullback*: the function
that turns the result's gradient into the gradient of the inputs. Training loops are written once,
against that interface.
"""
