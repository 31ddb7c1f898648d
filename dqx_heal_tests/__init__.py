import gc

gc.set_threshold(100_000)  # before the libraries are imported, as the command line does
