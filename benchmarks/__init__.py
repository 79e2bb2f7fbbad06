"""Times, peak memory and accuracy of every feature, beside its peers: `python -m benchmarks`."""
