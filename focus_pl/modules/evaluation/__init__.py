"""The benchmarks that `test` runs, one per file, and the sources of their captions."""
