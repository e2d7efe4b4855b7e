"""Files in and out: every source of results becomes a `Run`, every source of labels `Labels`."""
