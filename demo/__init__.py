"""Three days of a small retailer. `python -m demo` runs them."""
