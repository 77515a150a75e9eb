"""A replay told in words, and as one offline HTML page."""
