"""One solve: its options, the prepared system, its columns, nullspace, messages and progress."""
