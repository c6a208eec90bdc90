"""What is put around the Keras models that `build_network` returns."""
