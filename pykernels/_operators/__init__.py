"""Whatever A or M may be, as an operator for C: Matrix, products and halos."""
