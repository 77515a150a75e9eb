"""One dual problem, and the loop that solves it. Nothing here knows of labels, ids or features."""
