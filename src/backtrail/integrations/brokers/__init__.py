"""Message brokers. Publishing and receiving are effects, so a replay needs no broker."""
