"""One update: analyse every flow without writing, then run them in the order of their dependencies."""
