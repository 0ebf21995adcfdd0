"""Pages. They fetch a report and present it."""
