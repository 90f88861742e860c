"""Weights that the file stores in fewer bits than their layer computes with, and that stay so.

The import expands them, so that the ordinary converters can check each layer. `convert.py` then
gives the layer an operation whose kernels pack them again, in the order in which they read them.
"""
