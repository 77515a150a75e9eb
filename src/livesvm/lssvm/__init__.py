"""Least-squares SVMs on a kernel that is learned from the rows. They know nothing of tables."""
