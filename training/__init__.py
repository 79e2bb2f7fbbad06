"""How the weights that ship with the library are made."""
