"""The features that places are compared by, with a module for each built-in one."""
