"""Control sites for many treated ones at once."""
