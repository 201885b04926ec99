"""The live, interactive view of every agent."""
