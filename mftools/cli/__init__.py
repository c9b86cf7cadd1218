"""The command line: arguments, help, previews and exit codes."""
