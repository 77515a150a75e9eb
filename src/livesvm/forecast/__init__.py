"""One forecaster a target: which results it trusts, its settings, its member and its intervals."""
