"""The side that faces the arm's driver: states, commands and the handback."""
