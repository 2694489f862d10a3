"""Graph networks: on PyG's layers, and on compiled kernels for speed.

Trained models are ordinary `torch.nn.Module`s (see `victims`). Inside this package, a forward pass
works on NumPy arrays and returns its result with a *pullback*: the function from that result's
gradient to the gradient of its inputs. `autograd.py` converts between pullbacks and PyTorch.
"""
