"""Pure parsers: the text of a comment in, a run or a notice out."""
