"""Each kind of source, as a feed of the rows that are new since a position."""
