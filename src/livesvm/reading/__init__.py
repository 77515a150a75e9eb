"""A file or a DataFrame becomes typed columns and notes. Nothing here knows of models."""
