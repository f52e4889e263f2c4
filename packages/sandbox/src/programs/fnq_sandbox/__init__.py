"""Everything is in one package, so that no name of ours can hide a module that a function imports."""
