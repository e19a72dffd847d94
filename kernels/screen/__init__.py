"""The first detection stage, as one compiled loop over the rows of a block."""
