"""Compiling the C++ libraries and the CUDA kernels, once for each environment."""
