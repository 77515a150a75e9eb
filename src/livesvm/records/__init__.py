"""Rows, results, predictions issued and changes made, by id and time. Everything else is derived from these."""
