"""Reading users' files, and writing files safely."""
