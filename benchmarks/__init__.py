"""See docs/performance.md."""
