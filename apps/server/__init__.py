"""The HTTP server behind `panoexport serve`."""
