"""Results as words, HTML tables and pictures, for the terminal and the notebook alike."""
