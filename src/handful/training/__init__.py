"""From labelled images to a model: recipes, extraction, a fit that touches no file, and evaluation."""
