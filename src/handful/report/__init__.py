"""Self-contained HTML pages: the reports of `fit` and `evaluate`, and what other pages share with them."""
