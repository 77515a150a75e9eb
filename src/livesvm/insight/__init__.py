"""What can be said about a row beyond its prediction."""
