"""The program that `backtrail demo` records, and the scripted model that it talks to."""
