"""Turn recording on inside a process: for the whole program, one block of it, or each request that it serves."""
