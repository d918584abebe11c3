"""Matrices and vectors, from files and to them."""
