"""Synthetic and file producers for rankdrift."""
