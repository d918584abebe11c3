"""Setting up the built-in preconditioners, from steps in C."""
