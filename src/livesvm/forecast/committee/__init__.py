"""The automatic method: kernel machines that see the rows in different ways, weighted by their recent errors."""
