"""A throwaway server and a sample task history, for the demo, the tests and the benchmarks."""
