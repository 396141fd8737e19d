"""Our operators against their peers and the hardware's floor: `python -m benchmarks --help`."""
