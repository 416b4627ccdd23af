"""SQL text to statements and plans, with no I/O."""
