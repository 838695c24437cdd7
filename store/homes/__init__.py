"""Which benchmark run is a folder's own, in a store that several benchmarks share."""
