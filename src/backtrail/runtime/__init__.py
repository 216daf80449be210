"""What runs inside the recorded program: its context, the boundary, and the hooks on the standard library."""
