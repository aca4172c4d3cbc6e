"""The labelling page: its server, what it keeps, and its static files."""
