"""TFLite Micro's `Signal*` operators, of which audio front ends are made.

They work on stored values, and ignore scales. Where the reference leaves part of an output
unwritten, ours is zero: see `data/reference/unwritten.py`.
"""
