"""CSV as people have it. `table` splits it, `planning` gives columns roles, `reading` reads."""
