"""Steps, runs, selectors, and values with their encoding. No I/O."""
