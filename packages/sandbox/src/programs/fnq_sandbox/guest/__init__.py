"""What runs in a cell, beside the author's code. Nothing outside the cell trusts it."""
