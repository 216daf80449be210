"""Find runs, and build each from its journals."""
