"""The stored formats of a consensus, and the memory that it takes."""
