"""The HTTP API. The app serves the `blueprint` of every module here."""
