"""The fuzzers' first inputs. `fuzz/run` writes them, and builds and runs a target."""
