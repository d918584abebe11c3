"""One file for each part of the report.

`report(problems)` prints it, for the named problems or else its own. The figures come from the
file's other functions, which `worker.measure` runs in a peer's process.
"""
