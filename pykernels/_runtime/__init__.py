"""Where the work runs: loading, back ends, threads, launchers, ranks and partitions."""
