"""Are the sources and the portal's own work well? `doctor`, the pages and mail all ask here."""
