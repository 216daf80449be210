"""Run the user's program: once to record it, and again against that recording."""
