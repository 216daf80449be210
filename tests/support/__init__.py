"""What the tests and the benchmarks share: a scripted model provider, and a project folder to run commands in."""
