"""What a trained network has learned, and why it gives the risks that it does."""
