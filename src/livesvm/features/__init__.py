"""Records and settings become a matrix. Nothing here knows of estimators or files."""
