"""Reading the user's functions, to show which short cuts are safe for them."""
