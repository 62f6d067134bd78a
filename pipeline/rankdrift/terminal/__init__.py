"""What `rankdrift` and `rankdrift-produce` share: flags, safe text and exit statuses."""
