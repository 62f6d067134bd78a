"""The `rankdrift` command: one module per subcommand."""
