"""The folder that the launcher puts on PYTHONPATH, so that Python starts the recorder before the program."""
