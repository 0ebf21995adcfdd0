"""The site: settings, URLs, sign-in, and the commands that run it."""
