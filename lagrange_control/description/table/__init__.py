"""Denavit–Hartenberg and product-of-exponentials tables."""
