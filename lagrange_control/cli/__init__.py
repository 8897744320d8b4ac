"""The lagrange command, one file to a subcommand."""
