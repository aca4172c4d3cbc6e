"""Views of small things in large frames, from a vision transformer's patch tokens."""
