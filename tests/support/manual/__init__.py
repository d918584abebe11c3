"""Reads, runs and checks the manual. docs/architecture.md has the rules for its fenced blocks."""
