"""One module per command. Each defines `command`, and imports Spark only once it runs."""
