"""The usual network, computed on arrays and without gradients.

For one request, PyG's batches and torch's operators cost far more than the arithmetic.
The network's own modules are the definition, and score whatever does not fit here.
"""
