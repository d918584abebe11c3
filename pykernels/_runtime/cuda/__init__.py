"""The CUDA back end, which is imported only when it is asked for."""
