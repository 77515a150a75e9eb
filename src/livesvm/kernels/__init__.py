"""Kernel entries and weighted sums of them, for dense and sparse rows. Nothing here knows of SVMs."""
