"""The app's folder of data sets and models, and its background jobs."""
