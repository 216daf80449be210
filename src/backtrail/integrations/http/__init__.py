"""HTTP clients, through which every model call passes too."""
