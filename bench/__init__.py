"""Stoker's speed and accuracy beside its peers. `python -m bench --help` lists the options."""
