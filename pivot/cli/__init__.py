"""Commands and the shell."""
