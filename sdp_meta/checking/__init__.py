"""`validate` and `plan` for the project in the current folder, with its settings and its bundle."""
