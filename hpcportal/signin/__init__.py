"""Passwords, one-time links, API tokens, and identities from outside."""
