"""Long work in other processes: stored runs and pools of workers."""
