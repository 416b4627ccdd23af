"""Sessions, transactions and one handler for each kind of statement."""
