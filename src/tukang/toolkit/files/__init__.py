"""Reading and writing files, within one folder."""
