"""What the rewrites of this name share. They add a column, since a row would shift negative indices."""

REASON = "In 16 bits the NPU gives wrong values for the last row of a table that has 4, 8 or 16 columns."
WIDTHS = (4, 8, 16)
