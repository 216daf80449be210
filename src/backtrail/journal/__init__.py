"""The file format: append-only records, a file a process. See docs/journal.md."""
