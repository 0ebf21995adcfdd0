"""What is too slow to work out in a request, and so is worked out ahead."""
