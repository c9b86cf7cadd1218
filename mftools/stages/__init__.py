"""What the command line, recipes and Python share: the list of stages, their flags, and how one is run."""
