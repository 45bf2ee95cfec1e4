"""Finding the cells most like a given one."""
