"""Models on named columns: files, scaling, late labels, intervals and automatic settings."""
