"""The calls that solve: cg, solve, Solver and cg_batch, and the world that they run on."""
