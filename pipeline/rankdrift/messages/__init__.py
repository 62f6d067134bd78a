"""The wire types and their validation."""
