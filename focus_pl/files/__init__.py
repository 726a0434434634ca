"""Reading and writing text, JSON, CSV, journals and images."""
