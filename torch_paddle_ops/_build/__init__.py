"""Compiling the C++ and CUDA sources into shared libraries, once for each environment."""
