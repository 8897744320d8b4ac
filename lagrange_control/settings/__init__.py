"""The one schema of settings, config files and driver profiles."""
