"""Kernels in plain C for Xtensa, which loads halfwords with their sign, and bytes only without.

They read nothing unaligned, and every product is one of 16 by 16 bits.
"""
