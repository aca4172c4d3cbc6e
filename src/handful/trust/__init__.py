"""What makes a model honest about itself: its error, its confidence and its blind spots."""
