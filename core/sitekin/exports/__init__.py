"""Results as users get them: with their tables, files, reports and maps for notebooks."""
