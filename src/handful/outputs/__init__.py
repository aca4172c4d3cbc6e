"""Guards and writes the user's files."""
