"""What raw points say of themselves: dimension, noise, outliers and local fits."""
