"""What readers see: the streams as their outputs describe them, the HTTP API and the page."""
