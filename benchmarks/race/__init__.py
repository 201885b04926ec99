"""Race hermes-supervisor against its peers. `python -m benchmarks.race --help` lists the options."""
