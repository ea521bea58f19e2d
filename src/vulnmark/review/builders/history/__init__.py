"""Cases from the fix commits of a user's own git repository."""
