"""Typed settings from flags, variables and TOML."""
