"""Clustered local regression: routing, noise removal, and the small weighted SVR behind each prediction."""
