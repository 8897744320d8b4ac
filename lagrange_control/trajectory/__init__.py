"""References: building, checking and sampling them."""
