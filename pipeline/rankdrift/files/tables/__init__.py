"""Tables in any format: their rows, and the mapping that their columns suggest."""
