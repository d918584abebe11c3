"""The built-in preconditioners as objects. Their set-up is in C."""
