"""The demo, and the scripted model that leads it."""
