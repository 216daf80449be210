"""Child processes. One that is this Python joins the run, and any other is an effect."""
