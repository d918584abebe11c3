"""The build back end, which bundles the libraries that a wheel needs, and checks the wheel."""
