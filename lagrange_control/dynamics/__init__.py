"""The numbers in the loop: M, C, g and what follows from them."""
