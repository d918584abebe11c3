"""The build: compile csrc/, bundle the libraries that it needs, and check the wheel."""
