"""One timed run of one library. Each reads a job as JSON and prints its measurements as JSON."""
