"""The studies of three papers, run again through countclass's public API."""
