"""Vector and its kernels, and other libraries' dense, sparse and GPU arrays."""
