"""What is built on the search: control sites, comparisons of towns, and landscape types."""
