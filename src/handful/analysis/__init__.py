"""What a model and its images show: data checks, what to label next, and the evidence in reports."""
