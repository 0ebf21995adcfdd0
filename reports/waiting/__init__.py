"""Why is my job waiting? Reasons, priority, recent waits and fairshare."""
