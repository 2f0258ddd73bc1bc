"""An exact accelerator of `keras_model.deepr_model` for the CPU, compiled by Numba."""
