"""Turn recording on inside a process: for the whole program, or for one block of it."""
