"""Steer a running program from a recording: match its calls, hold them in order, and answer them."""
